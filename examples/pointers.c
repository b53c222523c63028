/* A population that grows, in two buffers that are reallocated and swapped at every step. */
#include <ftckpt.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    STEPS = 100,
    BINS = 8
};

static double *resized(double *array, int count)
{
    array = realloc(array, (size_t)count * sizeof *array);
    if (array == NULL)
        abort();
    return array;
}

int main(int argc, char **argv)
{
    int rank;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    ftckpt_init(MPI_COMM_WORLD);

    double *sizes = NULL, *next = NULL, mean = 1;
    int count = 0, births = 0;
    double low[BINS] = {0}, high[BINS] = {0};
    FTCKPT_POINTER(sizes, count); /* follows both variables, wherever they point later */
    FTCKPT_VALUES(mean, births);
    FTCKPT_ARRAYS(BINS, low, high);
    int64_t step = 0;
    if (ftckpt_restore(&step) == FTCKPT_OK && rank == 0)
        printf("resuming at step %lld\n", (long long)step);

    for (; step < STEPS && ftckpt_step(step) == FTCKPT_OK; step++) {
        int born = 1 + (rank + births++) % 5;
        double sum = 0;
        next = resized(next, count + born);
        for (int i = 0; i < count + born; i++) {
            next[i] = i < count ? (sizes[i] + mean) / 2.01 : rank + born;
            (next[i] < mean ? low : high)[i % BINS] += next[i];
            sum += next[i];
        }
        double *old = sizes;
        sizes = next;
        next = old;
        count += born;
        sum /= count;
        MPI_Allreduce(&sum, &mean, 1, MPI_DOUBLE, MPI_MAX, MPI_COMM_WORLD);
    }

    if (step == STEPS && rank == 0)
        printf("result: %d members, mean %.17g, bins %.17g %.17g\n", count, mean, low[1], high[1]);
    ftckpt_finalize();
    free(sizes);
    free(next);
    MPI_Finalize();
    return 0;
}
