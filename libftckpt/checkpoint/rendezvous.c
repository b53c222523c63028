#include "libftckpt/checkpoint/rendezvous.h"

#include <stdlib.h>

enum {
    SHORTEST_NOTICE = 2, /* calls: one for the proposal to arrive, and one for the answers */
    MOST_DOUBLINGS = 6,
};

static MPI_Request send_word(struct comm *comm, const int64_t *word, int peer)
{
    return comm_send(comm, word, sizeof *word, peer, TAG_COMMAND);
}

static int64_t receive_word(struct comm *comm, int peer)
{
    int64_t word = 0;
    MPI_Request request = comm_receive(comm, &word, sizeof word, peer, TAG_COMMAND);
    return comm_wait(comm, &request, 1) ? 0 : word;
}

/* A probe that finds nothing may itself take the message in, for the next one to find. */
static bool has_word(struct comm *comm, int peer)
{
    int found = 0;
    for (int tries = 0; tries < 2 && !found && !comm->broken; tries++)
        comm_check(comm, PMPI_Iprobe(peer, TAG_COMMAND, comm->mpi, &found, MPI_STATUS_IGNORE));
    return found && !comm->broken;
}

static void read_answers(struct rendezvous *rendezvous, struct comm *comm, bool waits)
{
    while (rendezvous->unanswered > 0 && (waits || has_word(comm, rendezvous->unanswered)))
        rendezvous->accepted &= receive_word(comm, rendezvous->unanswered--);
}

static void finish_sends(struct rendezvous *rendezvous, struct comm *comm)
{
    if (rendezvous->sends)
        comm_wait(comm, rendezvous->sends, 2 * (size_t)comm->size);
    free(rendezvous->sends);
    rendezvous->sends = NULL;
}

void rendezvous_propose(struct rendezvous *rendezvous, struct comm *comm, int64_t call)
{
    if (rendezvous->call || rendezvous->unanswered)
        return;
    finish_sends(rendezvous, comm);
    if (!(rendezvous->sends = calloc(2 * (size_t)comm->size, sizeof(MPI_Request))))
        return;
    rendezvous->count++;
    rendezvous->call = rendezvous->proposed = call + (SHORTEST_NOTICE << rendezvous->refusals);
    rendezvous->accepted = true;
    rendezvous->unanswered = comm->size - 1;
    for (int peer = 0; peer < comm->size; peer++) {
        rendezvous->sends[peer] =
            peer ? send_word(comm, &rendezvous->proposed, peer) : MPI_REQUEST_NULL;
        rendezvous->sends[comm->size + peer] = MPI_REQUEST_NULL;
    }
}

static void await_decision(struct rendezvous *rendezvous, struct comm *comm)
{
    if (!rendezvous->undecided)
        return;
    comm_wait(comm, &rendezvous->answer, 1);
    comm_wait(comm, &rendezvous->awaited, 1);
    rendezvous->undecided = false;
}

/* The receive for the decision is posted at once, so a probe can find only a new proposal. */
static void answer(struct rendezvous *rendezvous, struct comm *comm, int64_t call)
{
    await_decision(rendezvous, comm);
    int64_t proposed = receive_word(comm, 0);
    rendezvous->count++;
    rendezvous->accepted = call <= proposed;
    rendezvous->call = rendezvous->accepted ? proposed : 0;
    rendezvous->answer = send_word(comm, &rendezvous->accepted, 0);
    rendezvous->awaited =
        comm_receive(comm, &rendezvous->decision, sizeof rendezvous->decision, 0, TAG_COMMAND);
    rendezvous->undecided = true;
}

void rendezvous_check(struct rendezvous *rendezvous, struct comm *comm, int64_t call)
{
    if (comm->rank == 0)
        read_answers(rendezvous, comm, false);
    else if (!rendezvous->call && has_word(comm, 0))
        answer(rendezvous, comm, call);
}

static void announce(struct rendezvous *rendezvous, struct comm *comm, bool decision)
{
    rendezvous->decision = decision;
    rendezvous->refusals =
        decision ? 0 : rendezvous->refusals + (rendezvous->refusals < MOST_DOUBLINGS);
    for (int peer = 1; peer < comm->size; peer++)
        rendezvous->sends[comm->size + peer] = send_word(comm, &rendezvous->decision, peer);
}

bool rendezvous_decide(struct rendezvous *rendezvous, struct comm *comm)
{
    rendezvous->call = 0;
    if (comm->rank == 0) {
        read_answers(rendezvous, comm, false);
        announce(rendezvous, comm, !rendezvous->unanswered && rendezvous->accepted);
    } else {
        await_decision(rendezvous, comm);
    }
    return rendezvous->decision && !comm->broken;
}

void rendezvous_close(struct rendezvous *rendezvous, struct comm *comm)
{
    int64_t made = rendezvous->count;
    if (comm->rank == 0 && rendezvous->call)
        announce(rendezvous, comm, false);
    if (comm_max(comm, &made, 1) == FTCKPT_OK && rendezvous->count < made)
        answer(rendezvous, comm, INT64_MAX);
    read_answers(rendezvous, comm, true);
    await_decision(rendezvous, comm);
    finish_sends(rendezvous, comm);
    *rendezvous = (struct rendezvous){0};
}
