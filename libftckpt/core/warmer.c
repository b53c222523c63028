#include "libftckpt/core/warmer.h"

#include "libftckpt/core/background.h"

static const size_t CHUNK_BYTES = 2 << 20;

void warmer_add(struct warmer *warmer, struct extent *extent, size_t bytes)
{
    if (!extent)
        return;
    if (warmer->count == WARMER_EXTENTS) {
        extent->taken = false;
        return;
    }
    warmer->extents[warmer->count] = extent;
    warmer->bytes[warmer->count++] = bytes;
}

/* It gives up quietly: a checkpoint that finds no room will say so. */
static void warm(struct warmer *warmer, struct extent *extent, size_t bytes)
{
    size_t before = extent->touched_bytes;
    if (extent_map(extent, bytes, NULL) < 0)
        return;
    while (!warmer->stopping && extent->touched_bytes < bytes) {
        size_t next = extent->touched_bytes + CHUNK_BYTES;
        if (extent_reserve(extent, next < bytes ? next : bytes, NULL) < 0) {
            extent_trim(extent, before > extent->header.bytes ? before : extent->header.bytes);
            return;
        }
    }
}

static void *run(void *context)
{
    struct warmer *warmer = context;
    for (int i = 0; i < warmer->count; i++)
        warm(warmer, warmer->extents[i], warmer->bytes[i]);
    return NULL;
}

void warmer_start(struct warmer *warmer)
{
    bool worthwhile = false;
    for (int i = 0; i < warmer->count; i++)
        worthwhile |= warmer->bytes[i] > warmer->extents[i]->touched_bytes + CHUNK_BYTES / 2;
    warmer->stopping = false;
    warmer->running = worthwhile && background_thread(&warmer->thread, run, warmer);
}

void warmer_stop(struct warmer *warmer)
{
    warmer->stopping = true;
    if (warmer->running)
        pthread_join(warmer->thread, NULL);
    for (int i = 0; i < warmer->count; i++)
        warmer->extents[i]->taken = false;
    warmer->running = false;
    warmer->count = 0;
}
