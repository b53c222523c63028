/* The regions of one checkpoint, seen as the bytes of the image that they will become. */
#ifndef LIBFTCKPT_CORE_SNAPSHOT_H
#define LIBFTCKPT_CORE_SNAPSHOT_H

#include "libftckpt/core/regions.h"
#include "libftckpt/store/extent.h"

struct snapshot {
    struct regions *regions;
    struct segment *segments; /* in order, with no gaps */
    size_t segment_count;
    uint8_t *table;
    size_t bytes;
    size_t state_bytes; /* without the table */
};

/*
 * Calls the regions' `save` hooks. The image begins with the `resident_bytes` at `resident`, and
 * regions that lie there keep their place. Call snapshot_release whatever it returns.
 */
int snapshot_take(struct snapshot *snapshot, struct regions *regions, const uint8_t *resident,
                  size_t resident_bytes, struct problem *problem);
void snapshot_release(struct snapshot *snapshot);

/* Copies and sums the image into the blank `target`, from where its sums end to at least `bytes`.
 */
void snapshot_fill(const struct snapshot *snapshot, struct extent *target, size_t bytes);

/* A part of the image, copied to `target` or compared with `other`. */
void snapshot_read(const struct snapshot *snapshot, size_t offset, size_t bytes, uint8_t *target);
bool snapshot_equals(const struct snapshot *snapshot, size_t offset, size_t bytes,
                     const uint8_t *other);

#endif
