#include "libftckpt/store/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LANES = CHECKSUM_SPAN / CHECKSUM_BLOCK,
    LINE = 64
};

/*
 * Four blocks side by side hide the latency of the CRC instruction, and doing the copy in the same
 * loop hides that of memory. ISA-L has no such fused kernel; its CRC and then a copy take 1.4 times
 * as long.
 */
__attribute__((target("sse4.2"), always_inline)) static inline void
sum_span(uint8_t *target, const uint8_t *source, uint32_t *sums)
{
    uint64_t crc[LANES] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    for (size_t line = 0; line < CHECKSUM_BLOCK; line += LINE) {
#pragma GCC unroll 4
        for (size_t lane = 0; lane < LANES; lane++) {
            size_t at = lane * CHECKSUM_BLOCK + line;
#pragma GCC unroll 4
            for (size_t i = at; i < at + LINE; i += sizeof(__m128i)) {
                uint64_t words[2];
                memcpy(words, source + i, sizeof words);
                crc[lane] = _mm_crc32_u64(_mm_crc32_u64(crc[lane], words[0]), words[1]);
                if (target)
                    _mm_stream_si128((__m128i *)(target + i),
                                     _mm_loadu_si128((const __m128i *)(source + i)));
            }
        }
    }
    for (size_t lane = 0; lane < LANES; lane++)
        sums[lane] = ~(uint32_t)crc[lane];
}

__attribute__((target("sse4.2"))) static size_t sum_spans(uint8_t *target, const uint8_t *source,
                                                          size_t bytes, uint32_t *sums)
{
    if (!__builtin_cpu_supports("sse4.2"))
        return 0;
    size_t done = 0;
    for (; done + CHECKSUM_SPAN <= bytes; done += CHECKSUM_SPAN, sums += LANES) {
        if (target)
            sum_span(target + done, source + done, sums);
        else
            sum_span(NULL, source + done, sums);
    }
    _mm_sfence();
    return done;
}
#else
static size_t sum_spans(uint8_t *target, const uint8_t *source, size_t bytes, uint32_t *sums)
{
    (void)target, (void)source, (void)bytes, (void)sums;
    return 0;
}
#endif

void checksum_copy(uint8_t *target, const uint8_t *source, size_t bytes, uint32_t *sums)
{
    for (size_t at = sum_spans(target, source, bytes, sums); at < bytes; at += CHECKSUM_BLOCK) {
        size_t length = bytes - at < CHECKSUM_BLOCK ? bytes - at : CHECKSUM_BLOCK;
        sums[at / CHECKSUM_BLOCK] = ~crc32_iscsi((uint8_t *)source + at, (int)length, UINT32_MAX);
        if (target)
            memcpy(target + at, source + at, length);
    }
}

void checksum_blocks(const uint8_t *source, size_t bytes, uint32_t *sums)
{
    checksum_copy(NULL, source, bytes, sums);
}

uint64_t checksum_digest(const uint32_t *sums, size_t bytes)
{
    return checksum_record(0, sums, checksum_block_count(bytes) * sizeof *sums);
}

uint64_t checksum_record(uint64_t seed, const void *record, size_t bytes)
{
    return crc64_ecma_refl(seed, record, bytes);
}
