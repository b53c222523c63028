/*
 * Brings all ranks to the same call of ftckpt_step, earlier than they had agreed on.
 *
 * A rank may wait only for what another is sure to send by the same call: the other may be blocked
 * in the program's own communication with it. So the first rank proposes a call a little ahead.
 * A rank that has not passed that call accepts, and waits there for the decision. The first rank
 * decides when it gets there, without waiting: yes if all have accepted by then. After a no, the
 * next proposal is twice as far ahead. Each rank gets one proposal and one decision, and sends
 * one answer, before the next proposal is made.
 */
#ifndef LIBFTCKPT_CHECKPOINT_INVITATION_H
#define LIBFTCKPT_CHECKPOINT_INVITATION_H

#include "libftckpt/comm/team.h"

/* Begins as zeros. Calls are counted from 1. */
struct invitation {
    int64_t count; /* proposals made, or answered */
    int64_t call;  /* at which this rank is to decide, or wait for the decision; or 0 */
    int64_t proposed, accepted, decision;

    /* On the first rank. */
    int unanswered;
    int refusals; /* proposals in a row that came to nothing */
    MPI_Request *sends;

    /* On the others. */
    MPI_Request answer, awaited;
    bool undecided;
};

/* For the first rank. Does nothing while an earlier proposal is open. */
void invitation_propose(struct invitation *invitation, struct team *team, int64_t call);

/* Reads a proposal or answers, if any have come. */
void invitation_check(struct invitation *invitation, struct team *team, int64_t call);

/* Must be called at invitation->call. True on all ranks, or on none. */
bool invitation_decide(struct invitation *invitation, struct team *team);

/* Collective: leaves no message in flight, and zeros. */
void invitation_close(struct invitation *invitation, struct team *team);

#endif
