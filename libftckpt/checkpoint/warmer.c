#include "libftckpt/checkpoint/warmer.h"

#include "common/clock.h"
#include "libftckpt/checkpoint/background.h"
#include "libftckpt/store/pages.h"
#include "libftckpt/store/room.h"

static const size_t CHUNK_BYTES = 4 * HUGE_PAGE_BYTES, WORTH_A_THREAD = 1 << 20;

/* Other ranks of the node may still be in the call that started us, and need the cores for it. */
static const double HOLD_BACK_SECONDS = 0.03, NAP_SECONDS = 0.001;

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

/*
 * It leaves half of the room that it found, since the memory may never be needed, and it gives up
 * quietly: a checkpoint that finds no room will say so.
 */
static bool warm(struct warmer *warmer, struct extent *extent, size_t bytes, uint64_t kept_free)
{
    if (extent_map(extent, bytes, NULL) < 0)
        return false;
    for (size_t chunk = 0; extent->touched_bytes < bytes; chunk++) {
        /* Chunks end where huge pages of the file do. */
        size_t in_file = EXTENT_HEADER_BYTES + extent->touched_bytes;
        size_t next = extent->touched_bytes + CHUNK_BYTES - in_file % CHUNK_BYTES;
        if (warmer->stopping || (chunk % 2 == 0 && room_for_file(extent->fd) < kept_free) ||
            extent_reserve(extent, next < bytes ? next : bytes, NULL) < 0)
            return false;
    }
    return true;
}

static void *run(void *context)
{
    struct warmer *warmer = context;
    for (double end = clock_now() + HOLD_BACK_SECONDS; !warmer->stopping && clock_now() < end;)
        clock_sleep(NAP_SECONDS);
    uint64_t kept_free = room_for_file(warmer->extents[0]->fd) / 2;
    for (int i = 0; i < warmer->count; i++)
        if (!warm(warmer, warmer->extents[i], warmer->bytes[i], kept_free))
            break;
    return NULL;
}

void warmer_start(struct warmer *warmer)
{
    bool worthwhile = false;
    for (int i = 0; i < warmer->count; i++)
        worthwhile |= warmer->bytes[i] > warmer->extents[i]->touched_bytes + WORTH_A_THREAD;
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
