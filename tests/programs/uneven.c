/*
 * uneven KIND: a job whose steps are irregular. Rank 0 prints how it left its loop.
 *   slow    after 5000 quick steps, each takes 0.25 s, and a line says so
 *   ring    the same, but a rank hears only from its neighbour
 *   bursts  6 runs of 300 quick steps, with a slow one near the end of each
 *   cycle   60 steps, numbered 0 to 3 over and over
 *   still   60 steps, all numbered 7
 */
#include "common/clock.h"

#include <ftckpt.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    QUICK_STEPS = 5000,
    BURST = 300
};

static const char *kind;

static bool is(const char *name)
{
    return strcmp(kind, name) == 0;
}

static void work(MPI_Comm comm, int64_t pass)
{
    int rank, size;
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    if (pass >= QUICK_STEPS && rank == 0) {
        printf("slow step %lld\n", (long long)(pass - QUICK_STEPS));
        fflush(stdout);
    }
    if (pass >= QUICK_STEPS || (is("bursts") && pass % BURST == BURST - 2))
        clock_sleep(0.25);
    if (is("ring"))
        MPI_Sendrecv_replace(&pass, 1, MPI_INT64_T, (rank + 1) % size, 0, (rank + size - 1) % size,
                             0, comm, MPI_STATUS_IGNORE);
    else
        MPI_Barrier(comm);
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    int rank, code = FTCKPT_OK;
    int64_t pass = 0, passes = is("bursts") ? 6 * BURST : 2 * QUICK_STEPS;
    if (is("cycle") || is("still"))
        passes = 60;
    MPI_Comm_rank(comm, &rank);
    ftckpt_protect("pass", &pass, sizeof pass);
    if (ftckpt_restore(NULL) < 0)
        return 1;
    while (pass < passes && !(code = ftckpt_step(is("cycle") ? pass % 4 : is("still") ? 7 : pass)))
        work(comm, pass++);
    if (rank == 0)
        printf("left after %lld\n", (long long)pass);
    return code < 0;
}

int main(int argc, char **argv)
{
    kind = argc > 1 ? argv[1] : "";
    MPI_Init(&argc, &argv);
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Finalize();
    return status != 0;
}
