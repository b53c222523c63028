/* Checkpoints of state on a GPU, in turns with a copy of it to pinned memory. */
#include "bench/worker/worker.h"
#include "libftckpt/gpu/driver.h"

#include <stdio.h>
#include <stdlib.h>

struct run {
    const struct workload *workload;
    const struct driver *gpu;
    struct state pinned;
    void *device, *ballast;
};

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "ftbench-worker: %s\n", what);
    MPI_Abort(MPI_COMM_WORLD, 1);
    exit(1);
}

static void await_copy(const struct run *run, int error)
{
    require(!error && run->gpu->await_context() == 0, "a copy to or from the GPU failed");
}

static void set_up(struct run *run)
{
    size_t bytes = run->pinned.bytes, free_bytes, total_bytes;
    run->gpu = driver_start(run->pinned.rank);
    require(run->gpu != NULL, "there is no GPU with a driver for CUDA or HIP");
    run->pinned.words = allocate(bytes);
    state_write(&run->pinned, 0, 100);
    require(run->gpu->allocate(&run->device, bytes) == 0 &&
                run->gpu->pin(run->pinned.words, bytes, 0) == 0,
            "the state does not fit on the GPU, or in pinned memory");
    if (run->workload->flags & WORKLOAD_GPU_FULL &&
        run->gpu->ask_room(&free_bytes, &total_bytes) == 0 && free_bytes > bytes)
        run->gpu->allocate(&run->ballast, free_bytes - bytes);
}

static int time_checkpoint(const struct run *run, MPI_Comm comm, int64_t step, const char *key)
{
    size_t bytes = run->pinned.bytes;
    state_write(&run->pinned, step, 100);
    await_copy(run, run->gpu->copy_in(run->device, run->pinned.words, bytes, NULL));
    double start = stopwatch_start(comm);
    int status = ftckpt_checkpoint(step);
    double stopped = stopwatch_stop(comm, start, bytes);
    status = status ? status : ftckpt_wait();
    print_record(comm, "{\"%s\": %.9f, \"%s_committed\": %.9f}", key, stopped, key,
                 stopwatch_stop(comm, start, bytes));
    return status;
}

static int body(MPI_Comm comm, void *argument)
{
    struct run *run = argument;
    size_t bytes = run->pinned.bytes;
    MPI_Comm_rank(comm, &run->pinned.rank);
    set_up(run);
    int64_t step = 0;
    ftckpt_protect("state", run->device, bytes);
    if (ftckpt_restore(NULL) != FTCKPT_FRESH)
        return 1;
    int status = compute_for(comm, &run->pinned, run->workload->warm_up_ms / 1e3, &step);
    status = status ? status : time_checkpoint(run, comm, ++step, "first");
    status = status ? status : time_checkpoint(run, comm, ++step, "second");
    for (int i = 0; status == FTCKPT_OK && i < run->workload->repeat; i++) {
        double start = stopwatch_start(comm);
        await_copy(run, run->gpu->copy_out(run->pinned.words, run->device, bytes, NULL));
        print_record(comm, "{\"copy\": %.9f}", stopwatch_stop(comm, start, bytes));
        status = time_checkpoint(run, comm, ++step, "checkpoint");
    }
    run->gpu->unpin(run->pinned.words);
    free(run->pinned.words);
    return status != FTCKPT_OK;
}

int task_gpu(const struct workload *workload)
{
    struct run run = {workload, .pinned.bytes = workload->bytes};
    return ftckpt_run(MPI_COMM_WORLD, body, &run);
}
