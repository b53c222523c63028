/*
 * A directory tree as bytes. Small files lie inside the index. Large ones are mapped, so that they
 * reach the store with no copy in between.
 *
 * The index is a uint32 version and then entries, parents first, in the host's byte order: uint32
 * mode, uint32 length of the name, uint64 size, the name, and the content if the file is small.
 */
#ifndef LIBFTCKPT_API_FILEPACK_H
#define LIBFTCKPT_API_FILEPACK_H

#include "common/problem.h"
#include "libftckpt/base/buffer.h"

#include <stdbool.h>

enum {
    FILEPACK_VERSION = 1,
    FILEPACK_LARGE = 1 << 20,   /* part of the format */
    FILEPACK_MAX_MAPPED = 16384 /* well below the kernel's limit; further large files lie inside */
};

struct filepack_large {
    void *data;
    size_t bytes;
};

struct filepack {
    struct buffer index;
    struct filepack_large *large; /* in the index's order */
    size_t large_count;
};

/* Whether a name is relative and stays inside its directory. */
bool filepack_name_is_safe(const char *name);

/* Call filepack_close afterwards, whatever it returns. */
int filepack_pack(struct filepack *filepack, const char *directory, struct problem *problem);
void filepack_close(struct filepack *filepack);

/* Gives the content of large file `number`, or NULL if it is not there in that size. */
typedef const void *(*filepack_large_f)(size_t number, size_t bytes);

/* Into an empty directory. */
int filepack_unpack(struct cursor index, filepack_large_f large, const char *directory,
                    struct problem *problem);

#endif
