/* Checkpoints, meets the injected fault, and says when every rank has its data again. */
#include "bench/worker/worker.h"
#include "common/clock.h"

#include <stdio.h>
#include <stdlib.h>

/* Long enough for a line to reach ftbench before the fault can cut it off. */
#define ANNOUNCEMENT_SECONDS 0.1

struct run {
    const struct workload *workload;
    struct state state;
};

static int run_into_fault(MPI_Comm comm, const struct run *run)
{
    int64_t step = 0;
    int status = compute_for(comm, &run->state, run->workload->warm_up_ms / 1e3, &step);
    struct floor floor = floor_create(comm, &run->state);
    for (int i = 0; status == FTCKPT_OK && i < run->workload->repeat; i++) {
        state_write(&run->state, ++step, 100);
        print_record(comm, "{\"floor\": %.9f}", floor_time_exchange(&floor));
        status = ftckpt_checkpoint(step);
    }
    floor_destroy(&floor);
    if (status != FTCKPT_OK)
        return 1;

    state_write(&run->state, ++step, 100);
    MPI_Barrier(comm);
    print_record(comm, "{\"fault_time\": %.6f}", clock_wall() + ANNOUNCEMENT_SECONDS);
    clock_sleep(ANNOUNCEMENT_SECONDS);
    ftckpt_step(WORKLOAD_FAULT_STEP);
    MPI_Barrier(comm);
    MPI_Barrier(comm);
    fputs("ftbench-worker: the injected fault did not happen\n", stderr);
    return 1;
}

static int body(MPI_Comm comm, void *argument)
{
    struct run *run = argument;
    MPI_Comm_rank(comm, &run->state.rank);
    ftckpt_protect("state", run->state.words, run->state.bytes);
    int64_t step;
    int status = ftckpt_restore(&step);
    if (status == FTCKPT_FRESH)
        return run_into_fault(comm, run);

    MPI_Barrier(comm);
    double restored = clock_wall();
    MPI_Barrier(comm);
    if (largest(comm, status != FTCKPT_OK || !state_holds(&run->state, step)) > 0) {
        fputs("ftbench-worker: the checkpoint did not come back\n", stderr);
        return 1;
    }
    print_record(comm, "{\"restored_time\": %.6f}", restored);
    return 0;
}

int task_recover(const struct workload *workload)
{
    /* Survivors keep their array. A spare or a relaunched rank pays for its page faults. */
    struct run run = {workload, {allocate(workload->bytes), workload->bytes, 0}};
    int status = ftckpt_run(MPI_COMM_WORLD, body, &run);
    free(run.state.words);
    return status;
}
