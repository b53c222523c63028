/* A code that has its own restart files. ftckpt says when and where to write them. */
#include <ftckpt.h>
#include <inttypes.h>
#include <stdio.h>

enum {
    STEPS = 100
};

static int write_restart(const char *path, uint64_t state)
{
    FILE *file = path ? fopen(path, "w") : NULL;
    if (file == NULL)
        return 0;
    int written = fprintf(file, "state %" PRIu64 "\n", state) > 0;
    return fclose(file) == 0 && written;
}

static int read_restart(const char *path, uint64_t *state)
{
    FILE *file = path ? fopen(path, "r") : NULL;
    if (file == NULL)
        return 0;
    int found = fscanf(file, "state %" SCNu64, state) == 1;
    fclose(file);
    return found;
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    int rank, status;
    MPI_Comm_rank(comm, &rank);
    uint64_t state = (uint64_t)rank;
    int64_t step = 0;

    /* If any rank cannot read its files, the next round offers the older checkpoint. */
    while ((status = ftckpt_read_begin(&step)) == FTCKPT_OK)
        if (ftckpt_read_end(read_restart(ftckpt_path("restart.txt"), &state)) == FTCKPT_OK)
            break;
    if (status == FTCKPT_OK && rank == 0)
        printf("resuming at step %" PRId64 "\n", step);

    for (; step < STEPS; step++) {
        status = ftckpt_due(step);
        if (status == FTCKPT_DUE) {
            ftckpt_write_begin(step);
            if (ftckpt_write_end(write_restart(ftckpt_path("restart.txt"), state)) == FTCKPT_HALT)
                return 0;
        } else if (status != FTCKPT_OK) {
            return status < 0;
        }
        uint64_t total;
        MPI_Allreduce(&state, &total, 1, MPI_UINT64_T, MPI_SUM, comm);
        state = state * 6364136223846793005 + total;
    }
    if (rank == 0)
        printf("result: state %" PRIu64 "\n", state);
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Finalize();
    return status != 0;
}
