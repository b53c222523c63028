/*
 * Writing a checkpoint, as a two-phase commit:
 *
 * 1. Each rank reserves room, and all agree that they have it and are at the same step.
 * 2. Each blanks the slots of the checkpoint before the last. The last one stays whole.
 * 3. Each copies its data, the groups exchange parity, and each seals its files with checksums.
 * 4. All agree that this worked, and only then does each mark its files as committed.
 *
 * So a single mark that survives a fault proves that the checkpoint was whole on every rank.
 */
#ifndef LIBFTCKPT_CHECKPOINT_CHECKPOINT_H
#define LIBFTCKPT_CHECKPOINT_CHECKPOINT_H

#include "libftckpt/checkpoint/session.h"

/*
 * Collective over the workers and parity ranks. `code` is an error of this rank that must stop it.
 * With --async, a worker returns after the local copy.
 */
int checkpoint_take(struct session *session, int64_t step, int code);

/* Gives a checkpoint in flight a share of this step's time. */
int checkpoint_advance(struct session *session);

/* Waits for a checkpoint in flight, and returns its result. */
int checkpoint_wait(struct session *session);

/* Tells the user of a checkpoint that was not stored, which is no reason to stop. Returns `code`.
 */
int checkpoint_report(struct session *session, int code);

#endif
