/* A stripe of seeded random bytes, with guard bytes around each buffer. */
#ifndef TESTS_CODES_STRIPE_H
#define TESTS_CODES_STRIPE_H

#include "codes/code.h"

struct stripe {
    struct code_column columns[CODE_MAX_COLUMNS]; /* NULL where a column has no such cells */
    uint8_t *memory;
    size_t bytes;
};

/* The same arguments give the same layout and bytes, so whole stripes can be compared. */
struct stripe stripe_create(const struct code *code, size_t cell_bytes, bool aligned);
void stripe_destroy(struct stripe *stripe);

bool stripes_equal(const struct stripe *a, const struct stripe *b);

#endif
