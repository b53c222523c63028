/*
 * ftbench-worker: the MPI program that ftbench launches. It is an ordinary user of <ftckpt.h>, set
 * up through FTCKPT_* variables. Rank 0 prints each result as one line of JSON.
 */
#ifndef BENCH_WORKER_WORKER_H
#define BENCH_WORKER_WORKER_H

#include "bench/workload.h"

#include <ftckpt.h>

/* One rank's application data, whose every word is known from its place and its version. */
struct state {
    uint64_t *words;
    size_t bytes;
    int rank;
};

/* Untouched memory. Ends the job if there is none. */
void *allocate(size_t bytes);

/* Rewrites the first `percent` of the state. */
void state_write(const struct state *state, int64_t version, int percent);
bool state_holds(const struct state *state, int64_t version);

/* Warm buffers for the operations that a checkpoint is compared with. */
struct floor {
    MPI_Comm comm;
    const struct state *state;
    char *copy, *received;
    int to, from;
    int hosts;
};

/* All collective, and each timer gives the seconds of the slowest rank. */
struct floor floor_create(MPI_Comm comm, const struct state *state);
void floor_destroy(struct floor *floor);
double floor_time_memcpy(const struct floor *floor);
double floor_time_exchange(const struct floor *floor);
double floor_time_allreduce(const struct floor *floor);

/* Collective. Times what lies between them, for a state of `bytes`. */
double stopwatch_start(MPI_Comm comm);
double stopwatch_stop(MPI_Comm comm, double start, size_t bytes);

double largest(MPI_Comm comm, double value);

/* Collective. Passes over the state, calling ftckpt_step, and returns what that last returned. */
int compute_for(MPI_Comm comm, const struct state *state, double seconds, int64_t *step);

void print_record(MPI_Comm comm, const char *format, ...) __attribute__((format(printf, 2, 3)));

/* The tasks. Each returns the program's exit status. */
int task_checkpoint(const struct workload *workload);
int task_recover(const struct workload *workload);
int task_endure(const struct workload *workload);
int task_gpu(const struct workload *workload);
int task_step(const struct workload *workload);
int task_compute(const struct workload *workload);

#endif
