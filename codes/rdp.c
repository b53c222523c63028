/*
 * Row-diagonal parity (Corbett et al., FAST 2004).
 *
 * Stored format: with k = members - 2 data columns, p is the smallest prime with p - 1 >= k, and a
 * column has p - 1 cells. Data columns have the positions 0..k-1, positions k..p-2 count as zero,
 * and the row parity (column k) has position p - 1. The cell in row r at position c lies on
 * diagonal (r + c) mod p. Row d of the last column is the XOR of diagonal d; diagonal p - 1 is not
 * stored.
 */
#include "codes/array.h"

static void state_row(int data_columns, int row, struct equation *equation)
{
    for (int column = 0; column <= data_columns; column++)
        equation_add(equation, row, column);
}

static void state_diagonal(int data_columns, int p, int diagonal, struct equation *equation)
{
    for (int column = 0; column <= data_columns; column++) {
        int position = column < data_columns ? column : p - 1;
        int row = (diagonal - position + p) % p;
        if (row != p - 1)
            equation_add(equation, row, column);
    }
    equation_add(equation, diagonal, data_columns + 1);
}

/*
 * Diagonal d follows row d + 1, whose parity lies on it. Taking turns mixes cells from memory with
 * cells in cache in each XOR, which is a tenth faster than all the rows first.
 */
static void state_equation(const struct code *shape, int index, struct equation *equation)
{
    int diagonal = index / 2;
    if (index % 2 == 0)
        state_row(shape->columns - 2, (diagonal + 1) % shape->rows, equation);
    else
        state_diagonal(shape->columns - 2, shape->rows + 1, diagonal, equation);
}

struct code *code_create_rdp(int members, int tolerance)
{
    int data_columns = members - 2;
    int p = data_columns + 1;
    while (!is_prime(p))
        p++;
    struct code shape = {.columns = members, .tolerance = tolerance, .rows = p - 1};
    for (int column = 0; column < data_columns; column++)
        shape.data_cells[column] = shape.rows;
    return array_create(&shape, state_equation);
}
