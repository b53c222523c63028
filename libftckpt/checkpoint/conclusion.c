#include "libftckpt/checkpoint/conclusion.h"

#include "libftckpt/checkpoint/checkpoint.h"
#include "libftckpt/checkpoint/standby.h"
#include "libftckpt/redundancy/strays.h"

#include <stdio.h>
#include <unistd.h>

int conclusion_agree(struct session *session, int *status)
{
    struct crew *crew = &session->crew;
    if (crew_is_worker(crew)) {
        manager_enter(PHASE_IDLE);
        checkpoint_wait(session);
        pacing_stop(&session->pacing, crew->working);
        standby_tell_keepers(session, (struct command){.kind = COMMAND_FINISH});
    }
    int error = session->failure ? session->failure : *status;
    int64_t extremes[] = {*status, -(int64_t)error, session->halted || session->must_restore};
    if (team_max(&crew->team, extremes, 3))
        return FTCKPT_ERR_FAULT;
    *status = (int)(extremes[1] > 0 ? -extremes[1] : extremes[0]);
    session->halted = extremes[2];
    return FTCKPT_OK;
}

/* Under ftrun, only ftrun knows that every rank has ended well. */
void conclusion_erase(struct session *session, int status)
{
    if (manager_is_present() || status != 0 || session->halted || !session->store)
        return;
    char job_path[PATH_MAX];
    strays_erase(&session->strays);
    store_erase(session->store);
    snprintf(job_path, sizeof job_path, "%s/%s", session->settings.store,
             session->settings.job ? session->settings.job : ".");
    rmdir(job_path);
}
