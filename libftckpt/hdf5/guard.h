/*
 * Keeps a file of HDF5 whole. HDF5 updates its index in place, by many writes, so a kill among them
 * can ruin all that the file holds. Each such write is therefore preceded by a copy of the bytes
 * that it replaces. The copies are dropped when the file is known to be whole again, and written
 * back if it is opened while they are still there. This is what serial and parallel files share.
 */
#ifndef LIBFTCKPT_HDF5_GUARD_H
#define LIBFTCKPT_HDF5_GUARD_H

#include "libftckpt/hdf5/superblock.h"
#include "libftckpt/hdf5/undo_log.h"

#include <limits.h>

enum {
    /* Larger writes are of a dataset's values, which a repeated step writes again. */
    MOST_RUN_BYTES = 1 << 20
};

struct guard {
    char path[PATH_MAX]; /* empty if this rank cannot find it */
    int64_t whole_bytes; /* its size when it was last whole; 0 if it is not HDF5's */
    struct undo_log log;
};

enum opening {
    OPENING_TO_READ,
    OPENING_TO_WRITE,
    OPENING_TO_REPLACE,
};

/* Before a file that this process does not have open is opened. False if it must not be. */
bool guard_mend(const char *path, enum opening opening);

/* Its size, or 0 if it is not HDF5's. */
int64_t guard_measure(const char *path, struct superblock *superblock);

/* Before a write. Returns whether the log has grown, and so must be synced. */
bool guard_log_run(struct guard *guard, int64_t offset, size_t size, const char *before,
                   const char *after);

/* At a checkpoint. Until the logs are discarded, a fault leaves a file that is not opened. */
void guard_give_up(struct guard *guard, const char *why);

#endif
