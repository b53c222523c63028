/*
 * Page faults, not copying, are what makes a first checkpoint slow. A thread that makes no MPI call
 * takes them while the application computes.
 */
#ifndef LIBFTCKPT_CHECKPOINT_WARMER_H
#define LIBFTCKPT_CHECKPOINT_WARMER_H

#include "libftckpt/store/extent.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    WARMER_EXTENTS = 8
};

struct warmer {
    struct extent *extents[WARMER_EXTENTS];
    size_t bytes[WARMER_EXTENTS];
    int count;
    bool running;
    atomic_bool stopping;
    pthread_t thread;
};

/* Lends it a taken extent, which may be NULL, until warmer_stop. */
void warmer_add(struct warmer *warmer, struct extent *extent, size_t bytes);
void warmer_start(struct warmer *warmer);

/* Returns soon, done or not. The extents are no longer taken. */
void warmer_stop(struct warmer *warmer);

#endif
