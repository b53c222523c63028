/*
 * The checksum of an extent's payload: a CRC32C for each block, and a CRC64 of those, the digest.
 * Blocks let the sums follow a copy or a transfer while its bytes are still in cache.
 */
#ifndef LIBFTCKPT_STORE_CHECKSUM_H
#define LIBFTCKPT_STORE_CHECKSUM_H

#include <stddef.h>
#include <stdint.h>

enum {
    CHECKSUM_BLOCK = 16384,
    CHECKSUM_COPY_ALIGNMENT = 16,
    CHECKSUM_SPAN = 4 * CHECKSUM_BLOCK /* summed at once; work in multiples of it for speed */
};

static inline size_t checksum_block_count(size_t bytes)
{
    return (bytes + CHECKSUM_BLOCK - 1) / CHECKSUM_BLOCK;
}

/* One sum for each block of `bytes`; the last may be short. */
void checksum_blocks(const uint8_t *source, size_t bytes, uint32_t *sums);

/* The same while copying, past the cache. `target` has CHECKSUM_COPY_ALIGNMENT. */
void checksum_copy(uint8_t *target, const uint8_t *source, size_t bytes, uint32_t *sums);

uint64_t checksum_digest(const uint32_t *sums, size_t bytes);

/* CRC-64/XZ, for small records. */
uint64_t checksum_record(uint64_t seed, const void *record, size_t bytes);

#endif
