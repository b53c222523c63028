/*
 * MPI between ranks and OpenMP within each, with a time series. MPI and ftckpt are called outside
 * the parallel regions, so with ftckpt-main a spare can repair the job.
 */
#include <ftckpt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    CELLS = 100000
};

static double u[CELLS + 2], next[CELLS];

static void advance(int left, int right)
{
    MPI_Sendrecv(&u[1], 1, MPI_DOUBLE, left, 0, &u[CELLS + 1], 1, MPI_DOUBLE, right, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(&u[CELLS], 1, MPI_DOUBLE, right, 1, &u[0], 1, MPI_DOUBLE, left, 1, MPI_COMM_WORLD,
                 MPI_STATUS_IGNORE);
#pragma omp parallel
    {
#pragma omp for
        for (int i = 0; i < CELLS; i++)
            next[i] = (u[i] + 2 * u[i + 1] + u[i + 2]) / 4;
#pragma omp for
        for (int i = 0; i < CELLS; i++)
            u[i + 1] = next[i];
    }
}

int main(int argc, char **argv)
{
    int rank, size, provided;
    MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &provided);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    int64_t step = 0, steps = argc > 1 ? strtoll(argv[1], NULL, 10) : 2000;
    for (int i = 0; i < CELLS; i++)
        u[i + 1] = (rank * CELLS + i) % 1009;

    FILE *series = rank == 0 ? ftckpt_fopen("probe.txt") : NULL;
    FTCKPT_VALUES(u);
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        printf("resuming at step %d\n", (int)step);
    for (; step < steps; step++) {
        if (ftckpt_step(step) != FTCKPT_OK)
            exit(0);
        advance((rank + size - 1) % size, (rank + 1) % size);
        if (series)
            fprintf(series, "%d %.17g\n", (int)step, u[1]);
    }

    if (rank == 0)
        printf("result: %.17g at the first cell\n", u[1]);
    MPI_Finalize();
    return 0;
}
