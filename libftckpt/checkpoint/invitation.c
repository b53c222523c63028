#include "libftckpt/checkpoint/invitation.h"

#include <stdlib.h>

enum {
    SHORTEST_NOTICE = 2, /* calls: one for the proposal to arrive, and one for the answers */
    MOST_DOUBLINGS = 6,
};

static MPI_Request send_word(struct team *team, const int64_t *word, int peer)
{
    return team_send(team, word, sizeof *word, peer, TAG_COMMAND);
}

static int64_t receive_word(struct team *team, int peer)
{
    int64_t word = 0;
    MPI_Request request = team_receive(team, &word, sizeof word, peer, TAG_COMMAND);
    return team_wait(team, &request, 1) ? 0 : word;
}

/* A probe that finds nothing may itself take the message in, for the next one to find. */
static bool has_word(struct team *team, int peer)
{
    int found = 0;
    for (int tries = 0; tries < 2 && !found && !team->broken; tries++)
        team_check(team, PMPI_Iprobe(peer, TAG_COMMAND, team->comm, &found, MPI_STATUS_IGNORE));
    return found && !team->broken;
}

static void read_answers(struct invitation *invitation, struct team *team, bool waits)
{
    while (invitation->unanswered > 0 && (waits || has_word(team, invitation->unanswered)))
        invitation->accepted &= receive_word(team, invitation->unanswered--);
}

static void finish_sends(struct invitation *invitation, struct team *team)
{
    if (invitation->sends)
        team_wait(team, invitation->sends, 2 * (size_t)team->size);
    free(invitation->sends);
    invitation->sends = NULL;
}

void invitation_propose(struct invitation *invitation, struct team *team, int64_t call)
{
    if (invitation->call || invitation->unanswered)
        return;
    finish_sends(invitation, team);
    if (!(invitation->sends = calloc(2 * (size_t)team->size, sizeof(MPI_Request))))
        return;
    invitation->count++;
    invitation->call = invitation->proposed = call + (SHORTEST_NOTICE << invitation->refusals);
    invitation->accepted = true;
    invitation->unanswered = team->size - 1;
    for (int peer = 0; peer < team->size; peer++) {
        invitation->sends[peer] =
            peer ? send_word(team, &invitation->proposed, peer) : MPI_REQUEST_NULL;
        invitation->sends[team->size + peer] = MPI_REQUEST_NULL;
    }
}

static void await_decision(struct invitation *invitation, struct team *team)
{
    if (!invitation->undecided)
        return;
    team_wait(team, &invitation->answer, 1);
    team_wait(team, &invitation->awaited, 1);
    invitation->undecided = false;
}

/* The receive for the decision is posted at once, so a probe can find only a new proposal. */
static void answer(struct invitation *invitation, struct team *team, int64_t call)
{
    await_decision(invitation, team);
    int64_t proposed = receive_word(team, 0);
    invitation->count++;
    invitation->accepted = call <= proposed;
    invitation->call = invitation->accepted ? proposed : 0;
    invitation->answer = send_word(team, &invitation->accepted, 0);
    invitation->awaited =
        team_receive(team, &invitation->decision, sizeof invitation->decision, 0, TAG_COMMAND);
    invitation->undecided = true;
}

void invitation_check(struct invitation *invitation, struct team *team, int64_t call)
{
    if (team->rank == 0)
        read_answers(invitation, team, false);
    else if (!invitation->call && has_word(team, 0))
        answer(invitation, team, call);
}

static void announce(struct invitation *invitation, struct team *team, bool decision)
{
    invitation->decision = decision;
    invitation->refusals =
        decision ? 0 : invitation->refusals + (invitation->refusals < MOST_DOUBLINGS);
    for (int peer = 1; peer < team->size; peer++)
        invitation->sends[team->size + peer] = send_word(team, &invitation->decision, peer);
}

bool invitation_decide(struct invitation *invitation, struct team *team)
{
    invitation->call = 0;
    if (team->rank == 0) {
        read_answers(invitation, team, false);
        announce(invitation, team, !invitation->unanswered && invitation->accepted);
    } else {
        await_decision(invitation, team);
    }
    return invitation->decision && !team->broken;
}

void invitation_close(struct invitation *invitation, struct team *team)
{
    int64_t made = invitation->count;
    if (team->rank == 0 && invitation->call)
        announce(invitation, team, false);
    if (team_max(team, &made, 1) == FTCKPT_OK && invitation->count < made)
        answer(invitation, team, INT64_MAX);
    read_answers(invitation, team, true);
    await_decision(invitation, team);
    finish_sends(invitation, team);
    *invitation = (struct invitation){0};
}
