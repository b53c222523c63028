/* Heat spreading over a plate, a band of rows on each rank. Recovers by relaunch. */
#include <ftckpt.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
    ROWS = 64,
    COLUMNS = 256
};

/* Rows 0 and ROWS + 1 mirror the neighbours' edges. */
static double u[ROWS + 2][COLUMNS], next[ROWS + 2][COLUMNS];

static void advance(int above, int below)
{
    MPI_Sendrecv(u[1], COLUMNS, MPI_DOUBLE, above, 0, u[ROWS + 1], COLUMNS, MPI_DOUBLE, below, 0,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    MPI_Sendrecv(u[ROWS], COLUMNS, MPI_DOUBLE, below, 1, u[0], COLUMNS, MPI_DOUBLE, above, 1,
                 MPI_COMM_WORLD, MPI_STATUS_IGNORE);
    for (int i = 1; i <= ROWS; i++)
        for (int j = 1; j < COLUMNS - 1; j++)
            next[i][j] = (u[i - 1][j] + u[i + 1][j] + u[i][j - 1] + u[i][j + 1] + u[i][j]) / 5;
    memcpy(u[1], next[1], ROWS * sizeof u[1]);
}

static void print_result(int rank, int64_t steps)
{
    double heat = 0, total = 0;
    for (int i = 1; i <= ROWS; i++)
        for (int j = 0; j < COLUMNS; j++)
            heat += u[i][j];
    MPI_Reduce(&heat, &total, 1, MPI_DOUBLE, MPI_SUM, 0, MPI_COMM_WORLD);
    if (rank == 0)
        printf("result: heat %.17g after %lld steps\n", total, (long long)steps);
}

int main(int argc, char **argv)
{
    char *end = "";
    int64_t steps = argc > 1 ? strtoll(argv[1], &end, 10) : 1000;
    if (argc > 2 || *end || steps < 1) {
        fprintf(stderr, "usage: heat [STEPS]\n");
        return 64;
    }

    int rank, size;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    memset(u, 0, sizeof u);
    for (int j = COLUMNS / 4; j < COLUMNS / 2; j++)
        u[ROWS - 2][j] = 100.0 * (rank + 1);

    ftckpt_init(MPI_COMM_WORLD);
    ftckpt_protect("u", u, sizeof u);
    int64_t step = 0;
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        printf("resuming at step %lld\n", (long long)step);
    int status = FTCKPT_OK;
    for (; step < steps && (status = ftckpt_step(step)) == FTCKPT_OK; step++)
        advance(rank > 0 ? rank - 1 : MPI_PROC_NULL, rank < size - 1 ? rank + 1 : MPI_PROC_NULL);
    if (step == steps)
        print_result(rank, steps);
    ftckpt_finalize();

    MPI_Finalize();
    return status < 0;
}
