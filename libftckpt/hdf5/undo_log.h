/*
 * The bytes of a file that have been overwritten since it was last whole. Each rank keeps its own
 * in .NAME.ftckpt-undo/RANK beside the file. docs/formats.md has the format.
 */
#ifndef LIBFTCKPT_HDF5_UNDO_LOG_H
#define LIBFTCKPT_HDF5_UNDO_LOG_H

#include "common/problem.h"

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

enum {
    UNDO_PAGE_BYTES = 4096
};

/* Begins with `path` and `rank`, and else as zeros. */
struct undo_log {
    const char *path; /* of the file; absolute */
    int rank;
    FILE *stream;
    int64_t bytes;
    bool is_used, has_failed;
    uint8_t pages[8192]; /* a bit for the pages that are in it, which many share */
};

/* If the log cannot take it, the logs of all ranks are marked as void. */
void undo_log_add(struct undo_log *log, int64_t offset, size_t size, const void *before,
                  const void *after);

/* If so, a write there must be logged too, or it would pass for a change by others. */
bool undo_log_may_cover(const struct undo_log *log, int64_t offset, size_t size);

/* Until the logs are discarded, the file cannot be put back. */
void undo_log_make_void(struct undo_log *log);

/* Before the file is written. */
void undo_log_sync(struct undo_log *log);

/* It can be used again after undo_log_discard. */
void undo_log_close(struct undo_log *log);

/* Removes the logs of all ranks at one instant. */
void undo_log_discard(const char *path);

bool undo_log_exists(const char *path);

/* Whether a process has one of the logs open, as far as the file system tells. */
bool undo_log_is_locked(const char *path);

/* Whether there are logs, and none is locked or has been written since that time. */
bool undo_log_is_left_over(const char *path, double time);

/* Writes the old bytes back, and discards the logs. Returns 1 if there were any, 0 or -1. */
int undo_log_apply(const char *path, struct problem *problem);

#endif
