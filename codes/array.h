/*
 * Array codes: each parity cell is the XOR of other cells. Such a code states its equations, and
 * this file derives the encoder and every repair from them.
 */
#ifndef CODES_ARRAY_H
#define CODES_ARRAY_H

#include "codes/schedule.h"

/*
 * Adds the cells of equation `index` to an empty one. The last is the parity cell that it defines,
 * and the others are data or were defined by earlier equations.
 */
typedef void array_equation_f(const struct code *shape, int index, struct equation *equation);

/*
 * A code with the dimensions of `shape` and one equation for each parity cell. Any tolerated loss
 * must yield to solving, again and again, an equation with one unknown. NULL if memory ran out.
 */
struct code *array_create(const struct code *shape, array_equation_f *state_equation);

void equation_add(struct equation *equation, int row, int column);

bool is_prime(int number);

#endif
