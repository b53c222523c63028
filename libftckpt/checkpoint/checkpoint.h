/*
 * Writing a generation. The ranks reserve room and agree; blank their slots; copy, exchange and
 * seal; agree again; and only then mark the commit. So one surviving mark proves that all was
 * whole.
 */
#ifndef LIBFTCKPT_CHECKPOINT_CHECKPOINT_H
#define LIBFTCKPT_CHECKPOINT_CHECKPOINT_H

#include "libftckpt/checkpoint/session.h"

/*
 * Collective over the team. `code` is an error of this rank that must stop it. With --async, a
 * worker returns after the local copy.
 */
int checkpoint_take(struct session *session, int64_t step, int code);

/* Gives a checkpoint in flight a share of this step's time. */
int checkpoint_advance(struct session *session);

/* Waits for a checkpoint in flight, and returns its result. */
int checkpoint_wait(struct session *session);

/* Starts to touch the memory that the next checkpoint will need, if that has grown. */
void checkpoint_warm_up(struct session *session, bool exactly);

#endif
