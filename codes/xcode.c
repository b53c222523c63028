/*
 * X-Code (Xu and Bruck).
 *
 * Stored format: p is the largest prime not above the number of members, and a stripe has p columns
 * of p cells. Over k = 0..p-3, C[p-2][i] is the XOR of C[k][(i+k+2) mod p], and C[p-1][i] that of
 * C[k][(i-k-2) mod p].
 */
#include "codes/array.h"

static void state_equation(const struct code *shape, int index, struct equation *equation)
{
    int p = shape->columns;
    int column = index % p;
    int slope = index < p ? 1 : -1;
    for (int row = 0; row < p - 2; row++)
        equation_add(equation, row, (column + slope * (row + 2) + p) % p);
    equation_add(equation, p - 2 + index / p, column);
}

struct code *code_create_xcode(int members, int tolerance)
{
    int p = members;
    while (!is_prime(p))
        p--;
    struct code shape = {.columns = p, .tolerance = tolerance, .rows = p};
    for (int column = 0; column < p; column++)
        shape.data_cells[column] = p - 2;
    return array_create(&shape, state_equation);
}
