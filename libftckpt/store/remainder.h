/*
 * The linear part of CRC32C: the CRC begun at zero and not inverted. That of an XOR is the XOR of
 * the remainders, and that of two strings joined follows from theirs without reading them again.
 */
#ifndef LIBFTCKPT_STORE_REMAINDER_H
#define LIBFTCKPT_STORE_REMAINDER_H

#include <stddef.h>
#include <stdint.h>

/* The remainder of a string after `bytes` more, of which there are less than 2 GiB. */
uint32_t remainder_extend(uint32_t remainder, const uint8_t *source, size_t bytes);

uint32_t remainder_append_zeros(uint32_t remainder, size_t bytes);

/* The same by a table, for many remainders and one number of bytes. */
struct remainder_shift {
    uint32_t of_digit[8][16];
};

void remainder_shift_init(struct remainder_shift *shift, size_t bytes);
uint32_t remainder_shift(const struct remainder_shift *shift, uint32_t remainder);

/*
 * Gives the remainders of a payload's equal cells from the sums of its blocks. Only where a cell
 * ends inside a block is the start of that block read; the rest still follows from its sum.
 */
struct remainder_walk {
    const uint8_t *payload;
    const uint32_t *sums;
    size_t bytes, cell_bytes;
    struct remainder_shift cell, block;
    size_t at;
    uint32_t before_at, before_block; /* of all bytes before `at`, and before its block */
};

void remainder_walk_begin(struct remainder_walk *walk, const uint8_t *payload, const uint32_t *sums,
                          size_t bytes, size_t cell_bytes);

/* Past its end the payload counts as zeros. */
uint32_t remainder_walk_next(struct remainder_walk *walk);

#endif
