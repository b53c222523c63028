/* Repairing single bad blocks in place, from the same stripes of the other members. */
#ifndef LIBFTCKPT_REDUNDANCY_PATCH_H
#define LIBFTCKPT_REDUNDANCY_PATCH_H

#include "libftckpt/redundancy/context.h"

/*
 * Collective. `views` are this rank's parts in the groups to be repaired, and `code` is an error
 * that must stop it. An extent that now meets its digest is sealed again, and others stay damaged.
 */
int patch_groups(const struct redundancy *context, struct group_views *views,
                 struct generation generation, int code, struct problem *problem);

#endif
