#include "libftckpt/store/remainder.h"

#include "libftckpt/store/checksum.h"

#include <isa-l/crc.h>
#include <pthread.h>

/* Polynomials are reflected, as in the CRC: the highest bit is the constant term. */
static const uint32_t POLYNOMIAL = 0x82f63b78, ONE = 0x80000000;

/* Entry i appends 2^i zero bytes. */
static uint32_t powers[64];

static uint32_t times_x(uint32_t a)
{
    return a >> 1 ^ (-(a & 1) & POLYNOMIAL);
}

static uint32_t multiply(uint32_t a, uint32_t b)
{
    uint32_t product = 0;
    for (; a; a <<= 1, b = times_x(b))
        product ^= -(a >> 31) & b;
    return product;
}

static void find_powers(void)
{
    powers[0] = ONE >> 8;
    for (size_t i = 1; i < sizeof powers / sizeof *powers; i++)
        powers[i] = multiply(powers[i - 1], powers[i - 1]);
}

uint32_t remainder_append_zeros(uint32_t remainder, size_t bytes)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_powers);
    for (size_t i = 0; bytes; i++, bytes >>= 1)
        if (bytes & 1)
            remainder = multiply(remainder, powers[i]);
    return remainder;
}

uint32_t remainder_extend(uint32_t remainder, const uint8_t *source, size_t bytes)
{
    return crc32_iscsi((uint8_t *)source, (int)bytes, remainder);
}

void remainder_shift_init(struct remainder_shift *shift, size_t bytes)
{
    uint32_t of_bit[32], factor = remainder_append_zeros(ONE, bytes);
    for (int bit = 31; bit >= 0; bit--, factor = times_x(factor))
        of_bit[bit] = factor;
    for (int digit = 0; digit < 8; digit++) {
        uint32_t *table = shift->of_digit[digit];
        table[0] = 0;
        for (unsigned value = 1; value < 16; value++)
            table[value] = table[value & (value - 1)] ^ of_bit[4 * digit + __builtin_ctz(value)];
    }
}

uint32_t remainder_shift(const struct remainder_shift *shift, uint32_t remainder)
{
    uint32_t shifted = 0;
    for (int digit = 0; digit < 8; digit++)
        shifted ^= shift->of_digit[digit][remainder >> 4 * digit & 15];
    return shifted;
}

void remainder_walk_begin(struct remainder_walk *walk, const uint8_t *payload, const uint32_t *sums,
                          size_t bytes, size_t cell_bytes)
{
    *walk = (struct remainder_walk){payload, sums, bytes, .cell_bytes = cell_bytes};
    remainder_shift_init(&walk->cell, cell_bytes);
    remainder_shift_init(&walk->block, CHECKSUM_BLOCK);
}

/* A sum began at all ones and was inverted; inverting here as well takes both out again. */
static void pass_block(struct remainder_walk *walk, size_t block, size_t bytes)
{
    uint32_t shifted = bytes == CHECKSUM_BLOCK ? remainder_shift(&walk->block, ~walk->before_block)
                                               : remainder_append_zeros(~walk->before_block, bytes);
    walk->before_at = walk->before_block = shifted ^ ~walk->sums[block];
    walk->at = block * CHECKSUM_BLOCK + bytes;
}

uint32_t remainder_walk_next(struct remainder_walk *walk)
{
    if (walk->at >= walk->bytes)
        return 0;
    uint32_t before = remainder_shift(&walk->cell, walk->before_at);
    size_t end = walk->at + walk->cell_bytes;
    while (walk->at < end && walk->at < walk->bytes) {
        size_t block = walk->at / CHECKSUM_BLOCK, left = walk->bytes - block * CHECKSUM_BLOCK;
        size_t bytes = left < CHECKSUM_BLOCK ? left : CHECKSUM_BLOCK;
        if (block * CHECKSUM_BLOCK + bytes <= end) {
            pass_block(walk, block, bytes);
        } else {
            walk->before_at =
                remainder_extend(walk->before_at, walk->payload + walk->at, end - walk->at);
            walk->at = end;
        }
    }
    return before ^ (walk->at < end ? remainder_append_zeros(walk->before_at, end - walk->at)
                                    : walk->before_at);
}
