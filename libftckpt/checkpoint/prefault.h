/*
 * Page faults, not copying, are what makes a first checkpoint slow. A thread that makes no MPI call
 * takes them while the application computes.
 */
#ifndef LIBFTCKPT_CHECKPOINT_PREFAULT_H
#define LIBFTCKPT_CHECKPOINT_PREFAULT_H

#include "libftckpt/store/extent.h"

#include <pthread.h>
#include <stdatomic.h>

enum {
    PREFAULT_EXTENTS = 8
};

struct prefault {
    struct extent *extents[PREFAULT_EXTENTS];
    size_t bytes[PREFAULT_EXTENTS];
    int count;
    bool running;
    atomic_bool stopping;
    pthread_t thread;
};

/* Lends it a taken extent, which may be NULL, until prefault_stop. */
void prefault_add(struct prefault *prefault, struct extent *extent, size_t bytes);
void prefault_start(struct prefault *prefault);

/* Returns soon, done or not. The extents are no longer taken. */
void prefault_stop(struct prefault *prefault);

#endif
