#include "libftckpt/checkpoint/standby.h"

#include "libftckpt/checkpoint/checkpoint.h"
#include "libftckpt/checkpoint/recovery.h"

static const double SPARE_NAP = 2e-3, KEEPER_NAP = 0.5e-3;

void standby_tell_keepers(struct session *session, struct command command)
{
    struct crew *crew = &session->crew;
    for (int keeper = 0; session_is_leader(session) && keeper < crew->keepers; keeper++) {
        MPI_Request request =
            team_send(&crew->team, &command, sizeof command, crew->workers + keeper, TAG_COMMAND);
        team_wait(&crew->team, &request, 1);
    }
}

int standby_keep_parity(struct session *session)
{
    struct team *team = &session->crew.team;
    for (;;) {
        struct command command;
        manager_enter(PHASE_IDLE);
        MPI_Request request = team_receive(team, &command, sizeof command, 0, TAG_COMMAND);
        if (team_idle(team, &request, KEEPER_NAP) || command.kind == COMMAND_FINISH)
            return team_status(team);
        /* The workers get the same errors, and report them. */
        if (command.kind == COMMAND_CHECKPOINT)
            checkpoint_take(session, command.step, FTCKPT_OK);
        else
            recovery_choose_again(session, command.ceiling);
    }
}

void standby_tell_spares(struct session *session)
{
    const struct crew *crew = &session->crew;
    if (!session_is_leader(session))
        return;
    uint64_t bytes[PART_COUNT] = {session->last.data->header.bytes};
    guards_each (guard, &session->guards)
        if (guard_parity_bytes(guard) > bytes[PART_PARITY])
            bytes[PART_PARITY] = guard_parity_bytes(guard);
    /* A spare that has died is no reason to roll back, so errors pass. */
    for (int i = 0; i < crew->spare_count; i++)
        PMPI_Send(bytes, sizeof bytes, MPI_BYTE, crew->spares[i], TAG_COMMAND, crew->everyone.comm);
}

static void warm_files(struct session *session, const uint64_t *bytes)
{
    warmer_stop(&session->warmer);
    if (!session->prepared && store_prepare(session->settings.store, NULL, NULL) == 0)
        session->prepared = store_open_unnamed(session->settings.store, NULL);
    for (int part = 0; session->prepared && part < PART_COUNT; part++)
        if (bytes[part] > 0)
            warmer_add(&session->warmer, store_take(session->prepared, part, NULL, NULL),
                       bytes[part]);
    warmer_start(&session->warmer);
}

void standby_wait_as_spare(struct session *session)
{
    struct crew *crew = &session->crew;
    manager_enter(PHASE_IDLE);
    for (;;) {
        uint64_t bytes[PART_COUNT];
        MPI_Request request =
            team_receive(&crew->everyone, bytes, sizeof bytes, crew->first_worker, TAG_COMMAND);
        if (team_idle(&crew->everyone, &request, SPARE_NAP))
            return;
        warm_files(session, bytes);
    }
}
