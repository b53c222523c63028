/* The little of HDF5's file format that is needed here. */
#ifndef LIBFTCKPT_HDF5_SUPERBLOCK_H
#define LIBFTCKPT_HDF5_SUPERBLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    SUPERBLOCK_BYTES = 80 /* enough for version 3 with the widest addresses */
};

struct superblock {
    int64_t offset, file_bytes;
    uint8_t bytes[SUPERBLOCK_BYTES];
};

/* False if it is not a file of HDF5. */
bool superblock_read(int fd, struct superblock *superblock);

/*
 * HDF5 refuses a file whose superblock says that a writer has it open. If this one does, gives it
 * as it would be after a close, and returns its size. Else 0.
 */
size_t superblock_as_closed(const struct superblock *superblock, uint8_t closed[SUPERBLOCK_BYTES]);

#endif
