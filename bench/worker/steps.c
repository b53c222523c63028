/* Main loops in which no checkpoint is due, to see what the library costs when it does nothing. */
#include "bench/worker/worker.h"
#include "common/clock.h"

#include <stdlib.h>

enum {
    STEPS_PER_BLOCK = 200
};

struct run {
    const struct workload *workload;
    struct state state;
};

static double processor_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
    return (double)now.tv_sec + (double)now.tv_nsec * 1e-9;
}

/*
 * A step is a fixed amount of this thread's processor time, so it is the same work in every job,
 * and whatever takes the core away makes it longer.
 */
static void advance(const struct run *run)
{
    double end = processor_seconds() + run->workload->step_us / 1e6;
    while (processor_seconds() < end)
        continue;
}

static int begin(MPI_Comm comm, struct run *run)
{
    MPI_Comm_rank(comm, &run->state.rank);
    state_write(&run->state, 0, 100);
    if (run->workload->flags & WORKLOAD_PLAIN)
        return 0;
    ftckpt_protect("state", run->state.words, run->state.bytes);
    return ftckpt_restore(NULL) != FTCKPT_FRESH;
}

/* The seconds of the slowest rank, or -1 if the job must leave. */
static double time_steps(MPI_Comm comm, const struct run *run, int count, int64_t *step)
{
    double start = stopwatch_start(comm);
    for (int i = 0; i < count; i++) {
        if (step && ftckpt_step((*step)++) != FTCKPT_OK)
            return -1;
        advance(run);
    }
    return largest(comm, MPI_Wtime() - start);
}

static int step_body(MPI_Comm comm, void *argument)
{
    struct run *run = argument;
    if (begin(comm, run) != 0)
        return 1;
    int64_t step = 0;
    for (int i = 0; i < run->workload->repeat; i++) {
        double without = time_steps(comm, run, STEPS_PER_BLOCK, NULL);
        double with = time_steps(comm, run, STEPS_PER_BLOCK, &step);
        if (with < 0)
            return 1;
        print_record(comm, "{\"without\": %.12f, \"with\": %.12f}", without / STEPS_PER_BLOCK,
                     with / STEPS_PER_BLOCK);
    }
    return 0;
}

static int compute_body(MPI_Comm comm, void *argument)
{
    struct run *run = argument;
    if (begin(comm, run) != 0)
        return 1;
    int64_t step = 0;
    bool plain = run->workload->flags & WORKLOAD_PLAIN;
    double seconds = time_steps(comm, run, run->workload->repeat, plain ? NULL : &step);
    print_record(comm, "{\"loop\": %.9f}", seconds);
    return seconds < 0;
}

static int run_body(const struct workload *workload, ftckpt_body_f body)
{
    struct run run = {workload, {allocate(workload->bytes), workload->bytes, 0}};
    int status = workload->flags & WORKLOAD_PLAIN ? body(MPI_COMM_WORLD, &run)
                                                  : ftckpt_run(MPI_COMM_WORLD, body, &run);
    free(run.state.words);
    return status;
}

int task_step(const struct workload *workload)
{
    return run_body(workload, step_body);
}

int task_compute(const struct workload *workload)
{
    return run_body(workload, compute_body);
}
