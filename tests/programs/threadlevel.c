/* threadlevel LEVEL: asks ftckpt-main for that thread level, and prints what MPI really runs at. */
#include <ftckpt.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

int main(int argc, char **argv)
{
    int provided, real, rank;
    int64_t step = 0;
    if (argc > 2 && mkdir(argv[2], 0700) < 0)
        return 9;
    puts("before MPI");
    fflush(stdout);
    MPI_Init_thread(&argc, &argv, argc > 1 ? atoi(argv[1]) : MPI_THREAD_SINGLE, &provided);
    PMPI_Query_thread(&real);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ftckpt_protect("step", &step, sizeof step);
    ftckpt_restore(NULL);
    for (; step < 10 && ftckpt_step(step) == FTCKPT_OK; step++)
        MPI_Barrier(MPI_COMM_WORLD);
    if (rank == 0)
        printf("provided %d, real %d\n", provided, real);
    MPI_Finalize();
    return 0;
}
