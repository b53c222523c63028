#include "libftckpt/checkpoint/prefault.h"

#include "common/clock.h"
#include "libftckpt/checkpoint/background.h"
#include "libftckpt/store/pages.h"
#include "libftckpt/store/room.h"

static const size_t CHUNK_BYTES = 4 * HUGE_PAGE_BYTES, WORTH_A_THREAD = 1 << 20;

/* Other ranks of the node may still be in the call that started us, and need the cores for it. */
static const double HOLD_BACK_SECONDS = 0.03, NAP_SECONDS = 0.001;

void prefault_add(struct prefault *prefault, struct extent *extent, size_t bytes)
{
    if (!extent)
        return;
    if (prefault->count == PREFAULT_EXTENTS) {
        extent->taken = false;
        return;
    }
    prefault->extents[prefault->count] = extent;
    prefault->bytes[prefault->count++] = bytes;
}

/*
 * It leaves half of the room that it found, since the memory may never be needed, and it gives up
 * quietly: a checkpoint that finds no room will say so.
 */
static bool touch(struct prefault *prefault, struct extent *extent, size_t bytes,
                  uint64_t kept_free)
{
    if (extent_map(extent, bytes, NULL) < 0)
        return false;
    for (size_t chunk = 0; extent->touched_bytes < bytes; chunk++) {
        /* Chunks end where huge pages of the file do. */
        size_t in_file = EXTENT_HEADER_BYTES + extent->touched_bytes;
        size_t next = extent->touched_bytes + CHUNK_BYTES - in_file % CHUNK_BYTES;
        if (prefault->stopping || (chunk % 2 == 0 && room_for_file(extent->fd) < kept_free) ||
            extent_reserve(extent, next < bytes ? next : bytes, NULL) < 0)
            return false;
    }
    return true;
}

static void *run(void *context)
{
    struct prefault *prefault = context;
    for (double end = clock_now() + HOLD_BACK_SECONDS; !prefault->stopping && clock_now() < end;)
        clock_sleep(NAP_SECONDS);
    uint64_t kept_free = room_for_file(prefault->extents[0]->fd) / 2;
    for (int i = 0; i < prefault->count; i++)
        if (!touch(prefault, prefault->extents[i], prefault->bytes[i], kept_free))
            break;
    return NULL;
}

void prefault_start(struct prefault *prefault)
{
    bool worthwhile = false;
    for (int i = 0; i < prefault->count; i++)
        worthwhile |= prefault->bytes[i] > prefault->extents[i]->touched_bytes + WORTH_A_THREAD;
    prefault->stopping = false;
    prefault->running = worthwhile && background_thread(&prefault->thread, run, prefault);
}

void prefault_stop(struct prefault *prefault)
{
    prefault->stopping = true;
    if (prefault->running)
        pthread_join(prefault->thread, NULL);
    for (int i = 0; i < prefault->count; i++)
        prefault->extents[i]->taken = false;
    prefault->running = false;
    prefault->count = 0;
}
