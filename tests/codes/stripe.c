#include "tests/codes/stripe.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <stdlib.h>
#include <string.h>

static size_t padded(size_t bytes)
{
    return (bytes / CODE_ALIGNMENT + 3) * CODE_ALIGNMENT;
}

static uint8_t *carve(uint8_t **next, size_t bytes, int shift)
{
    uint8_t *buffer = *next + CODE_ALIGNMENT + shift;
    *next += padded(bytes);
    return buffer;
}

struct stripe stripe_create(const struct code *code, size_t cell_bytes, bool aligned)
{
    struct stripe stripe = {0};
    for (int c = 0; c < code_columns(code); c++)
        stripe.bytes += padded((size_t)code_data_cells(code, c) * cell_bytes) +
                        padded((size_t)code_parity_cells(code, c) * cell_bytes);
    stripe.memory = aligned_alloc(CODE_ALIGNMENT, stripe.bytes);
    cr_assert_not_null(stripe.memory);

    GRand *random = g_rand_new_with_seed((guint32)stripe.bytes);
    for (size_t i = 0; i < stripe.bytes / sizeof(guint32); i++)
        ((guint32 *)stripe.memory)[i] = g_rand_int(random);

    uint8_t *next = stripe.memory;
    for (int c = 0; c < code_columns(code); c++) {
        size_t data_cells = (size_t)code_data_cells(code, c);
        size_t parity_cells = (size_t)code_parity_cells(code, c);
        int shift = aligned ? 0 : g_rand_int_range(random, 1, CODE_ALIGNMENT);
        uint8_t *data = carve(&next, data_cells * cell_bytes, shift);
        uint8_t *parity = carve(&next, parity_cells * cell_bytes, shift / 2);
        stripe.columns[c].data = data_cells ? data : NULL;
        stripe.columns[c].parity = parity_cells ? parity : NULL;
    }
    g_rand_free(random);
    return stripe;
}

void stripe_destroy(struct stripe *stripe)
{
    free(stripe->memory);
}

bool stripes_equal(const struct stripe *a, const struct stripe *b)
{
    return a->bytes == b->bytes && memcmp(a->memory, b->memory, a->bytes) == 0;
}
