/*
 * An ordinary MPI program with a few lines of ftckpt. Linked with `pkg-config --libs ftckpt-main`,
 * it recovers in-job, although it names MPI_COMM_WORLD, splits it and sets its own error handler.
 */
#include <ftckpt.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS = 100
};

int main(int argc, char **argv)
{
    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_set_errhandler(MPI_COMM_WORLD, MPI_ERRORS_ARE_FATAL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Comm pair;
    MPI_Comm_split(MPI_COMM_WORLD, rank / 2, rank, &pair);

    uint64_t value = (uint64_t)rank, received;
    int64_t step = 0;
    FTCKPT_VALUES(value);
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        printf("resuming at step %" PRId64 "\n", step);
    for (; step < STEPS; step++) {
        if (ftckpt_step(step) != FTCKPT_OK)
            exit(0);
        MPI_Sendrecv(&value, 1, MPI_UINT64_T, (rank + 1) % size, 0, &received, 1, MPI_UINT64_T,
                     (rank + size - 1) % size, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
        MPI_Allreduce(MPI_IN_PLACE, &received, 1, MPI_UINT64_T, MPI_SUM, pair);
        value = value * 31 + received;
    }

    if (rank == 0)
        printf("result: %" PRIu64 " on %d ranks\n", value, size);
    MPI_Comm_free(&pair);
    MPI_Finalize();
    return 0;
}
