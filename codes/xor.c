#include "codes/xor.h"

#include <isa-l/raid.h>
#include <limits.h>
#include <stdatomic.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#if defined(__x86_64__)
#include <xmmintrin.h>
#endif

/* The loader would run the chooser of a clone before ThreadSanitizer is ready for it. */
#if defined(__x86_64__) && !defined(__SANITIZE_THREAD__)
#define FOR_EACH_VECTOR_UNIT __attribute__((target_clones("avx2", "default")))
#else
#define FOR_EACH_VECTOR_UNIT
#endif

enum {
    ISAL_ALIGNMENT = 32,
    ISAL_MIN_SOURCES = 2
};

typedef uint8_t lane __attribute__((vector_size(32), aligned(1), may_alias));

/* Takes any alignment. The four sums are spelt out so that they stay in registers. */
FOR_EACH_VECTOR_UNIT static void xor_range(void **buffers, int sources, size_t at, size_t end)
{
    uint8_t *target = buffers[sources];
    for (; end - at >= 4 * sizeof(lane); at += 4 * sizeof(lane)) {
        const lane *in = (const lane *)((const uint8_t *)buffers[0] + at);
        lane a = in[0], b = in[1], c = in[2], d = in[3];
        for (int i = 1; i < sources; i++) {
            in = (const lane *)((const uint8_t *)buffers[i] + at);
            a ^= in[0];
            b ^= in[1];
            c ^= in[2];
            d ^= in[3];
        }
        lane *out = (lane *)(target + at);
        out[0] = a;
        out[1] = b;
        out[2] = c;
        out[3] = d;
    }
    for (; end - at >= sizeof(lane); at += sizeof(lane)) {
        lane sum = {0};
        for (int i = 0; i < sources; i++)
            sum ^= *(const lane *)((const uint8_t *)buffers[i] + at);
        *(lane *)(target + at) = sum;
    }
    for (; at < end; at++) {
        uint8_t sum = 0;
        for (int i = 0; i < sources; i++)
            sum ^= ((const uint8_t *)buffers[i])[at];
        target[at] = sum;
    }
}

void xor_cached(void **buffers, int sources, size_t bytes)
{
    if (sources == 1)
        memcpy(buffers[1], buffers[0], bytes);
    else
        xor_range(buffers, sources, 0, bytes);
}

void xor_into(void *target, const void *source, size_t bytes)
{
    xor_range((void *[]){target, (void *)source, target}, 2, 0, bytes);
}

static bool suits_isal(void **buffers, int sources, size_t bytes)
{
    uintptr_t low_bits = bytes;
    for (int i = 0; i <= sources; i++)
        low_bits |= (uintptr_t)buffers[i];
    return low_bits % ISAL_ALIGNMENT == 0 && sources >= ISAL_MIN_SOURCES && bytes <= INT_MAX;
}

void xor_streamed(void **buffers, int sources, size_t bytes)
{
    if (suits_isal(buffers, sources, bytes))
        xor_gen(sources + 1, (int)bytes, buffers);
    else
        xor_cached(buffers, sources, bytes);
}

void xor_publish(void)
{
#if defined(__x86_64__)
    _mm_sfence(); /* ISA-L does not, and a C11 fence need not order streaming stores */
#endif
    atomic_thread_fence(memory_order_release);
}
