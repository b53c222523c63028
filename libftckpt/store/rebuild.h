/* Rebuilding lost data without MPI, from stores that have been gathered in one place. */
#ifndef LIBFTCKPT_STORE_REBUILD_H
#define LIBFTCKPT_STORE_REBUILD_H

#include "common/generation.h"
#include "common/problem.h"

/*
 * Gives `rank` a sound, committed data extent of `generation` in DIR/JOB/rank-R, from the parity
 * and data of its group in the directories beside it. Returns 0 if it already had one, 1 if it was
 * rebuilt, or -1.
 */
int rebuild_rank(const char *directory, const char *job, struct generation generation, int rank,
                 struct problem *problem);

#endif
