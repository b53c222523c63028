/* Choosing the checkpoint to go on from, and making it whole and fully guarded again. */
#ifndef LIBFTCKPT_CORE_RECOVERY_H
#define LIBFTCKPT_CORE_RECOVERY_H

#include "libftckpt/core/session.h"

/*
 * Collective over the team, after a meeting. Opens the stores and sets session.last, which stays
 * empty on a first start. `code` is an error of this rank that must stop all. `since` is when the
 * fault was met or the library started.
 */
int recovery_start(int code, double since);

/* The same while the application runs, among the generations before `ceiling` (none: all). */
int recovery_choose_again(struct generation ceiling);

#endif
