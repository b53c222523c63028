/* Choosing the checkpoint to go on from, and making it whole and fully protected again. */
#ifndef LIBFTCKPT_CHECKPOINT_RECOVERY_H
#define LIBFTCKPT_CHECKPOINT_RECOVERY_H

#include "libftckpt/checkpoint/session.h"

/*
 * Collective over the workers and parity ranks, after a membership round. Opens the stores and sets
 * session->last, which stays empty on a first start. `code` is an error of this rank that must stop
 * all. `since` is when the fault was met or the library started.
 */
int recovery_start(struct session *session, int code, double since);

/* The same while the application runs, among the generations before `ceiling` (none: all). */
int recovery_choose_again(struct session *session, struct generation ceiling);

#endif
