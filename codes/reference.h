/* Each code again, a byte at a time and straight from its equations, to check the fast one by. */
#ifndef CODES_REFERENCE_H
#define CODES_REFERENCE_H

#include "codes/code.h"

/* Writes what code_encode must write for code_create(kind, members, parities). */
void reference_encode(enum code_kind kind, int members, int parities,
                      const struct code_column *columns, size_t cell_bytes);

#endif
