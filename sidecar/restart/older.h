/*
 * The older files of a set: those of the same kinds that the job wrote before it, and that no cycle
 * of names is known to join to it. They are earlier checkpoints, or else parts of this one. Pure.
 */
#ifndef SIDECAR_RESTART_OLDER_H
#define SIDECAR_RESTART_OLDER_H

#include "sidecar/restart/listing.h"

/* Each points to files of the set, one for each path, in the order of the paths. */
typedef struct {
    GPtrArray *all;
    GPtrArray *previous, *oldest; /* each has as many as the set has new ones, at most */
    GPtrArray *recent; /* twice as many, since the previous ones may be the same parts again */
} older_t;

/* Files whose time is not after `inputs_until` were there before the job. */
void older_find(older_t *older, const struct set *set, int64_t inputs_until);
void older_clear(older_t *older);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(older_t, older_clear)

/* Has the set carry them, unless they amount to more than this. */
void older_carry(struct set *set, int64_t inputs_until, guint most_files, int64_t most_bytes);

#endif
