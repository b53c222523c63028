/* A ring of ranks that pass their state on, in one of many ways. */
#ifndef TESTS_PROGRAMS_RING_H
#define TESTS_PROGRAMS_RING_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

struct ring {
    MPI_Comm comm;
    int rank, left, right;
    int64_t step;
    int words;
    uint64_t *in, *out;
    bool dies; /* in this step, at a moment that the way chooses */
};

struct way {
    const char *name;
    void (*exchange)(struct ring *ring); /* sends `out` to the right, and fills `in` */
    void (*set_up)(struct ring *ring);   /* in the body, before the restore */
    void (*prepare)(void);               /* before ftckpt_run */
    int words;
};

/* NULL if there is none. */
const struct way *way_find(const char *name);

/* Once in the whole job, whichever process asks. */
bool first_time(const char *name);

#endif
