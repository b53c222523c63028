#include "libftckpt/hdf5/guard.h"

#include "common/clock.h"
#include "libftckpt/base/sidecar.h"

#include <fcntl.h>
#include <string.h>
#include <unistd.h>

static double started_at;

__attribute__((constructor)) static void note_start(void)
{
    started_at = clock_wall();
}

bool guard_mend(const char *path, enum opening opening)
{
    /* A file may be read while it is being written, so a reader must be sure of the fault. */
    if (opening == OPENING_TO_READ && !undo_log_is_left_over(path, started_at))
        return true;
    struct problem problem;
    int result = undo_log_apply(path, &problem);
    if (result > 0)
        sidecar_say(NOTE_NOTICE, 0,
                    "%.500s was being written at the fault, and is back at its last whole state",
                    path);
    if (result < 0 && opening == OPENING_TO_REPLACE)
        undo_log_discard(path);
    else if (result < 0)
        sidecar_say(NOTE_NOTICE, 0, "%.200s was being written at a fault%s: %s", path,
                    opening == OPENING_TO_WRITE ? ", and is not opened" : "", problem.text);
    return result >= 0 || opening != OPENING_TO_WRITE;
}

int64_t guard_measure(const char *path, struct superblock *superblock)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return 0;
    bool found = superblock_read(fd, superblock);
    close(fd);
    return found ? superblock->file_bytes : 0;
}

/* Space that holds only zeros was allocated, but is not yet part of the index. */
bool guard_log_run(struct guard *guard, int64_t offset, size_t size, const char *before,
                   const char *after)
{
    int64_t inside = guard->whole_bytes - offset;
    inside = inside < (int64_t)size ? inside : (int64_t)size;
    if (inside <= 0 || size > MOST_RUN_BYTES ||
        (!*before && memcmp(before, before + 1, (size_t)inside - 1) == 0 &&
         !undo_log_may_cover(&guard->log, offset, (size_t)inside)))
        return false;
    static _Atomic unsigned warnings;
    bool had_failed = guard->log.has_failed;
    undo_log_add(&guard->log, offset, (size_t)inside, before, after);
    if (guard->log.has_failed && !had_failed && !undo_log_exists(guard->path) && warnings++ == 0)
        sidecar_say(
            NOTE_NOTICE, 0,
            "warning: a fault can ruin %.500s, since no undo log can be made in its directory",
            guard->path);
    return true;
}

void guard_give_up(struct guard *guard, const char *why)
{
    static _Atomic unsigned warnings;
    undo_log_make_void(&guard->log);
    if (guard->log.rank == 0 && warnings++ == 0)
        sidecar_say(NOTE_NOTICE, 0,
                    "warning: %.300s cannot be kept whole, since %s. After a fault it will not be "
                    "opened for writing again, unless the program has closed it by then",
                    guard->path, why);
}
