/* What tests/programs/workload must print, worked out without running it. */
#ifndef TESTS_PROGRAMS_WORKLOAD_H
#define TESTS_PROGRAMS_WORKLOAD_H

#include <stdint.h>

static inline uint64_t workload_mix(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15U;
    return x ^ x >> 29;
}

static inline uint64_t workload_result(int ranks, int steps)
{
    uint64_t chain = 0;
    for (int step = 0; step < steps; step++) {
        uint64_t next = 0;
        for (int rank = 0; rank < ranks; rank++)
            next ^= workload_mix(chain + (uint64_t)rank + (uint64_t)step);
        chain = next;
    }
    return chain;
}

#endif
