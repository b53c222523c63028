/*
 * Single parity, for RAID4 and RAID5. Stored format: each column is one cell, and the last is the
 * XOR of the others. Which member holds which column is the caller's choice.
 */
#include "codes/array.h"

static void state_equation(const struct code *shape, int index, struct equation *equation)
{
    for (int column = 0; column < shape->columns; column++)
        equation_add(equation, index, column);
}

struct code *code_create_raid5(int members, int tolerance)
{
    struct code shape = {.columns = members, .tolerance = tolerance, .rows = 1};
    for (int column = 0; column < members - 1; column++)
        shape.data_cells[column] = 1;
    return array_create(&shape, state_equation);
}
