/* What tests/programs/workload must print, worked out without running it. */
#ifndef TESTS_PROGRAMS_WORKLOAD_H
#define TESTS_PROGRAMS_WORKLOAD_H

#include <inttypes.h>

/* Of its time series: the step, and the chain before it or the number of an earlier session. */
#define WORKLOAD_LINE "%" PRId64 " %016" PRIx64 "\n"

enum {
    WORKLOAD_WRONG = 99, /* its exit status when it finds wrong bytes */
    WORKLOAD_EARLIER_SESSIONS = 2,
    WORKLOAD_EARLIER_STEPS = 4
};

enum habit {
    HABIT_SERIES,
    HABIT_OWN_SERIES,
    HABIT_POLL,
    HABIT_IBARRIER,
    HABIT_SENDRECV,
    HABIT_WORLD,
    HABIT_RESIZE,
    HABIT_SLOW,
    HABIT_WRAPPER, /* of whoever starts it */
    /* With those from here on, a fault may have to be a relaunch. */
    HABIT_SESSIONS,
    HABIT_STATIC_COMM,
    HABIT_OPENMP,
    HABIT_THREAD,
    HABIT_MPI_FILE,
    HABITS,
    FIRST_UNSAFE_HABIT = HABIT_SESSIONS
};

static inline const char *workload_habit_name(enum habit habit)
{
    static const char *const names[HABITS] = {
        "series", "own-series", "poll",     "ibarrier",    "sendrecv", "world",  "resize",
        "slow",   "wrapper",    "sessions", "static-comm", "openmp",   "thread", "mpi-file"};
    return names[habit];
}

static inline uint64_t workload_mix(uint64_t x)
{
    x = (x ^ x >> 31) * 0x9e3779b97f4a7c15U;
    return x ^ x >> 29;
}

static inline uint64_t workload_advance(uint64_t chain, int ranks, int step)
{
    uint64_t next = 0;
    for (int rank = 0; rank < ranks; rank++)
        next ^= workload_mix(chain + (uint64_t)rank + (uint64_t)step);
    return next;
}

static inline uint64_t workload_result(int ranks, int steps)
{
    uint64_t chain = 0;
    for (int step = 0; step < steps; step++)
        chain = workload_advance(chain, ranks, step);
    return chain;
}

#endif
