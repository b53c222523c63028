#include "matrix.h"

#include <ftckpt.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>

static void *checked(void *memory)
{
    if (memory == NULL) {
        fprintf(stderr, "cg: out of memory\n");
        MPI_Abort(MPI_COMM_WORLD, 1);
        abort();
    }
    return memory;
}

void *allocate(size_t count, size_t size)
{
    void *memory = checked(calloc(count + 1, size));
    ftckpt_defer(free, memory);
    return memory;
}

static int first_row(const struct matrix *a, int rank)
{
    return (int)((long long)a->order * rank / a->ranks);
}

static int is_own(const struct matrix *a, int row)
{
    return row >= a->first && row < a->first + a->rows;
}

static void free_entries(void *matrix)
{
    free(((struct matrix *)matrix)->entries);
}

struct matrix *matrix_new(MPI_Comm comm, int order)
{
    struct matrix *a = allocate(1, sizeof *a);
    ftckpt_defer(free_entries, a);
    a->comm = comm;
    a->order = order;
    MPI_Comm_rank(comm, &a->rank);
    MPI_Comm_size(comm, &a->ranks);
    a->first = first_row(a, a->rank);
    a->rows = first_row(a, a->rank + 1) - a->first;
    a->capacity = 1024;
    a->entries = checked(malloc(a->capacity * sizeof *a->entries));
    return a;
}

void matrix_add(struct matrix *a, int row, int column, double value)
{
    if (!is_own(a, row))
        return;
    if (a->count == a->capacity) {
        a->capacity *= 2;
        a->entries = checked(realloc(a->entries, a->capacity * sizeof *a->entries));
    }
    a->entries[a->count++] = (struct entry){row - a->first, column, value};
}

static int compare_ints(const void *left, const void *right)
{
    int a = *(const int *)left, b = *(const int *)right;
    return (a > b) - (a < b);
}

static int compare_entries(const void *left, const void *right)
{
    const struct entry *a = left, *b = right;
    return a->row != b->row ? compare_ints(&a->row, &b->row) : compare_ints(&a->column, &b->column);
}

/* Gives the columns local numbers, and returns the ghosts' global ones in rising order. */
static int *number_columns(struct matrix *a)
{
    int *ghosts = allocate(a->count, sizeof *ghosts);
    size_t found = 0, distinct = 0;
    for (size_t k = 0; k < a->count; k++)
        if (!is_own(a, a->entries[k].column))
            ghosts[found++] = a->entries[k].column;
    qsort(ghosts, found, sizeof *ghosts, compare_ints);
    for (size_t k = 0; k < found; k++)
        if (distinct == 0 || ghosts[k] != ghosts[distinct - 1])
            ghosts[distinct++] = ghosts[k];
    a->in.total = (int)distinct;

    for (size_t k = 0; k < a->count; k++) {
        int *column = &a->entries[k].column;
        const int *ghost = bsearch(column, ghosts, distinct, sizeof *ghosts, compare_ints);
        *column = ghost ? a->rows + (int)(ghost - ghosts) : *column - a->first;
    }
    return ghosts;
}

static void sum_counts(struct halo *halo, int ranks)
{
    halo->offset = allocate((size_t)ranks, sizeof *halo->offset);
    halo->total = 0;
    for (int rank = 0; rank < ranks; rank++) {
        halo->offset[rank] = halo->total;
        halo->total += halo->count[rank];
    }
}

static void plan_exchange(struct matrix *a, const int *ghosts)
{
    a->in.count = allocate((size_t)a->ranks, sizeof(int));
    a->out.count = allocate((size_t)a->ranks, sizeof(int));
    for (int k = 0, owner = 0; k < a->in.total; k++) {
        while (ghosts[k] >= first_row(a, owner + 1))
            owner++;
        a->in.count[owner]++;
    }
    MPI_Alltoall(a->in.count, 1, MPI_INT, a->out.count, 1, MPI_INT, a->comm);
    sum_counts(&a->in, a->ranks);
    sum_counts(&a->out, a->ranks);

    a->out_rows = allocate((size_t)a->out.total, sizeof *a->out_rows);
    a->out_values = allocate((size_t)a->out.total, sizeof *a->out_values);
    a->requests = allocate(2 * (size_t)a->ranks, sizeof(MPI_Request));
    MPI_Alltoallv(ghosts, a->in.count, a->in.offset, MPI_INT, a->out_rows, a->out.count,
                  a->out.offset, MPI_INT, a->comm);
}

int matrix_assemble(struct matrix *a)
{
    qsort(a->entries, a->count, sizeof *a->entries, compare_entries);
    plan_exchange(a, number_columns(a));

    a->row_start = allocate((size_t)a->rows + 1, sizeof *a->row_start);
    a->diagonal = allocate((size_t)a->rows, sizeof *a->diagonal);
    for (size_t k = 0; k < a->count; k++) {
        const struct entry *entry = &a->entries[k];
        a->row_start[entry->row + 1] = k + 1;
        if (entry->column == entry->row)
            a->diagonal[entry->row] += entry->value;
    }

    int bad = INT_MAX;
    for (int i = a->rows - 1; i >= 0; i--)
        if (!(a->diagonal[i] > 0))
            bad = a->first + i;
    MPI_Allreduce(MPI_IN_PLACE, &bad, 1, MPI_INT, MPI_MIN, a->comm);
    return bad == INT_MAX ? -1 : bad;
}

double *matrix_vector(const struct matrix *a)
{
    return allocate((size_t)a->rows + (size_t)a->in.total, sizeof(double));
}

static void exchange_ghosts(const struct matrix *a, double *x)
{
    int pending = 0;
    for (int k = 0; k < a->out.total; k++)
        a->out_values[k] = x[a->out_rows[k] - a->first];
    for (int rank = 0; rank < a->ranks; rank++) {
        if (a->in.count[rank] > 0)
            MPI_Irecv(x + a->rows + a->in.offset[rank], a->in.count[rank], MPI_DOUBLE, rank, 0,
                      a->comm, &a->requests[pending++]);
        if (a->out.count[rank] > 0)
            MPI_Isend(a->out_values + a->out.offset[rank], a->out.count[rank], MPI_DOUBLE, rank, 0,
                      a->comm, &a->requests[pending++]);
    }
    for (int k = 0; k < pending; k++)
        MPI_Wait(&a->requests[k], MPI_STATUS_IGNORE);
}

/* Row i times the elements from .. to - 1 of x. */
static double row_product(const struct matrix *a, int i, const double *x, int from, int to)
{
    double sum = 0;
    for (size_t k = a->row_start[i]; k < a->row_start[i + 1]; k++)
        if (a->entries[k].column >= from && a->entries[k].column < to)
            sum += a->entries[k].value * x[a->entries[k].column];
    return sum;
}

void matrix_multiply(const struct matrix *a, double *x, double *y)
{
    exchange_ghosts(a, x);
    for (int i = 0; i < a->rows; i++)
        y[i] = row_product(a, i, x, 0, INT_MAX);
}

void matrix_precondition(const struct matrix *a, const double *r, double *z)
{
    for (int i = 0; i < a->rows; i++)
        z[i] = (r[i] - row_product(a, i, z, 0, i)) / a->diagonal[i];
    for (int i = a->rows - 1; i >= 0; i--)
        z[i] -= row_product(a, i, z, i + 1, a->rows) / a->diagonal[i];
}

struct matrix *matrix_poisson(MPI_Comm comm, int side)
{
    struct matrix *a = matrix_new(comm, side * side * side);
    for (int row = a->first; row < a->first + a->rows; row++) {
        matrix_add(a, row, row, 6);
        for (int axis = 0, stride = 1; axis < 3; axis++, stride *= side) {
            int position = row / stride % side;
            if (position > 0)
                matrix_add(a, row, row - stride, -1);
            if (position < side - 1)
                matrix_add(a, row, row + stride, -1);
        }
    }
    return a;
}
