/* A sparse square matrix, spread over the ranks in bands of rows. */
#ifndef SOLVER_MATRIX_H
#define SOLVER_MATRIX_H

#include <mpi.h>
#include <stddef.h>

struct entry {
    int row, column;
    double value;
};

/* The values that one product trades with the other ranks, in one direction. */
struct halo {
    int *count, *offset; /* by rank */
    int total;
};

struct matrix {
    MPI_Comm comm;
    int rank, ranks;
    int order, first, rows; /* this rank has rows first .. first + rows - 1 */

    /* Once assembled, sorted by row and numbered locally: ghost columns follow the own ones. */
    struct entry *entries;
    size_t count, capacity;
    size_t *row_start;
    double *diagonal;

    struct halo in, out;
    int *out_rows;
    double *out_values;
    MPI_Request *requests;
};

/* Zeroed memory, freed whenever the body is left. Aborts the job if there is none. */
void *allocate(size_t count, size_t size);

struct matrix *matrix_new(MPI_Comm comm, int order);

/* Adds to an entry. Rows of other ranks are ignored. */
void matrix_add(struct matrix *a, int row, int column, double value);

/* Collective. Returns the first row without a positive diagonal, or -1 if there is none. */
int matrix_assemble(struct matrix *a);

/* A vector with room for the ghost values. */
double *matrix_vector(const struct matrix *a);

/* Collective: y = A x. Fills in the ghost values of x. */
void matrix_multiply(const struct matrix *a, double *x, double *y);

/* One symmetric Gauss-Seidel sweep on this rank's diagonal block. */
void matrix_precondition(const struct matrix *a, const double *r, double *z);

/* The seven-point Laplacian on a cube. */
struct matrix *matrix_poisson(MPI_Comm comm, int side);

/* Reads a Matrix Market file, or has rank 0 say why not and returns NULL. */
struct matrix *matrix_read(MPI_Comm comm, const char *path);

#endif
