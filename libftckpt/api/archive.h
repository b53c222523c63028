/*
 * A directory tree as bytes. Small files lie inside the index. Large ones are mapped, so that they
 * reach the store with no copy in between.
 *
 * The index is a uint32 version and then entries, parents first, in the host's byte order: uint32
 * mode, uint32 length of the name, uint64 size, the name, and the content if the file is small.
 */
#ifndef LIBFTCKPT_API_ARCHIVE_H
#define LIBFTCKPT_API_ARCHIVE_H

#include "common/problem.h"
#include "libftckpt/base/buffer.h"

#include <stdbool.h>

enum {
    ARCHIVE_VERSION = 1,
    ARCHIVE_LARGE = 1 << 20,   /* part of the format */
    ARCHIVE_MAX_MAPPED = 16384 /* well below the kernel's limit; further large files lie inside */
};

struct archive_large {
    void *data;
    size_t bytes;
};

struct archive {
    struct buffer index;
    struct archive_large *large; /* in the index's order */
    size_t large_count;
};

/* Whether a name is relative and stays inside its directory. */
bool archive_name_is_safe(const char *name);

/* Call archive_close afterwards, whatever it returns. */
int archive_pack(struct archive *archive, const char *directory, struct problem *problem);
void archive_close(struct archive *archive);

/* Gives the content of large file `number`, or NULL if it is not there in that size. */
typedef const void *(*archive_large_f)(size_t number, size_t bytes);

/* Into an empty directory. */
int archive_unpack(struct cursor index, archive_large_f large, const char *directory,
                   struct problem *problem);

#endif
