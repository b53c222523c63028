/*
 * Rewriting only the blocks of a slot that differ. The codes are linear, so the parity of the
 * differences, XORed into the old parity, gives the new.
 */
#ifndef LIBFTCKPT_REDUNDANCY_INCREMENTAL_H
#define LIBFTCKPT_REDUNDANCY_INCREMENTAL_H

#include "libftckpt/redundancy/group_view.h"
#include "libftckpt/regions/snapshot.h"

struct incremental {
    uint8_t *changed; /* a flag for each block of this rank's data */
    uint8_t *delta;   /* old XOR new in those blocks, and zero elsewhere */
    uint8_t *arena;   /* these and the groups' tables; only the pages in use take memory */
    size_t arena_bytes, data_bytes;
    size_t blocks_used; /* at most so many of `delta` have their pages */
    bool clean;         /* the groups' tables are zero again, so the next checkpoint can use it */
};

/*
 * Compares, and changes nothing in the store. True if few blocks differ and the old bytes of all of
 * them are sound; the group views are then set up to exchange differences.
 */
bool incremental_scan(struct incremental *incremental, const struct snapshot *snapshot,
                      const struct extent *data, struct group_views *views);

/* Copies the changed blocks, and keeps their differences. */
void incremental_copy(struct incremental *incremental, const struct snapshot *snapshot,
                      struct extent *data);

int incremental_share_changes(struct group_views *views, struct comm *comm);

/* After the exchange. False if a block of old parity was damaged: all must be encoded anew. */
bool incremental_fold(struct incremental *incremental, struct group_views *views);

/* Keeps the arena only if it is clean and small: new pages cost more than the rest of the work. */
void incremental_settle(struct incremental *incremental);

void incremental_release(struct incremental *incremental);

#endif
