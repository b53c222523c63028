#include "libftckpt/store/checksum.h"

#include <isa-l/crc.h>
#include <isa-l/crc64.h>
#include <stdbool.h>
#include <string.h>

#ifdef __x86_64__
#include <immintrin.h>

enum {
    LANES = CHECKSUM_SPAN / CHECKSUM_BLOCK,
    LINE = 64,
    PREFETCH_DISTANCE = 1024,
    INTO_L2 = 2 /* a locality of __builtin_prefetch */
};

/*
 * Sums one span while copying another, which is still in cache from its own sums. These then cost
 * nothing beside the wait for memory; ISA-L's CRC and then a copy take 1.6 times as long. Four
 * blocks side by side hide the latency of memory and of the CRC instruction. The stores are one
 * stream, because four run at a sixth of the speed on AMD's Zen 3.
 */
__attribute__((target("sse4.2"), always_inline)) static inline void
work_on_spans(bool copies, uint8_t *target, const uint8_t *source, const uint8_t *summed,
              uint32_t *sums)
{
    uint64_t crc[LANES] = {UINT32_MAX, UINT32_MAX, UINT32_MAX, UINT32_MAX};
    for (size_t line = 0; line < CHECKSUM_BLOCK; line += LINE) {
        size_t ahead = line + PREFETCH_DISTANCE;
        if (ahead >= CHECKSUM_BLOCK)
            ahead += CHECKSUM_SPAN - CHECKSUM_BLOCK;
#pragma GCC unroll 16
        for (size_t i = 0; i < LANES * LINE; i += sizeof(__m128i)) {
            size_t at = LANES * line + i;
            if (summed && i % LINE == 0)
                __builtin_prefetch(summed + i / LINE * CHECKSUM_BLOCK + ahead, 0, INTO_L2);
            if (copies)
                _mm_stream_si128((__m128i *)(target + at),
                                 _mm_loadu_si128((const __m128i *)(source + at)));
        }
#pragma GCC unroll 32
        for (size_t i = 0; summed && i < LANES * LINE / sizeof(uint64_t); i++) {
            uint64_t word;
            memcpy(&word, summed + i % LANES * CHECKSUM_BLOCK + line + i / LANES * sizeof word,
                   sizeof word);
            crc[i % LANES] = _mm_crc32_u64(crc[i % LANES], word);
        }
    }
    for (size_t lane = 0; summed && lane < LANES; lane++)
        sums[lane] = ~(uint32_t)crc[lane];
}

__attribute__((target("sse4.2"), nonnull(2))) static size_t
sum_spans(uint8_t *target, const uint8_t *source, size_t bytes, uint32_t *sums)
{
    size_t whole = bytes - bytes % CHECKSUM_SPAN;
    if (whole == 0 || !__builtin_cpu_supports("sse4.2"))
        return 0;
    for (size_t at = 0; at < whole; at += CHECKSUM_SPAN, sums += LANES) {
        if (target && at > 0)
            work_on_spans(true, target + at - CHECKSUM_SPAN, source + at - CHECKSUM_SPAN,
                          source + at, sums);
        else
            work_on_spans(false, NULL, NULL, source + at, sums);
    }
    if (target)
        work_on_spans(true, target + whole - CHECKSUM_SPAN, source + whole - CHECKSUM_SPAN, NULL,
                      NULL);
    _mm_sfence();
    return whole;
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
