/*
 * Reed-Solomon with a Cauchy matrix, on ISA-L's coder.
 *
 * Stored format: each column is one cell, and the first k are data. Each byte of parity column i is
 * the sum over the data columns j of that column's byte times 1 / (i XOR j), in GF(256) modulo
 * x^8 + x^4 + x^3 + x^2 + 1.
 */
#include "codes/family.h"

#include <errno.h>
#include <isa-l/erasure_code.h>
#include <stdlib.h>

enum {
    TABLE_BYTES = 32, /* what ISA-L expands each coefficient to */
    PIECE_BYTES =
        64 * 1024, /* ISA-L takes an int, and passes over its sources for each 6 targets */
};

/* Some columns as linear combinations of others. */
struct product {
    int sources, targets;
    int columns[CODE_MAX_COLUMNS]; /* the sources, then the targets */
    uint8_t *tables;
};

struct reed_solomon {
    struct code code;
    struct product encoder;
    uint8_t generator[]; /* a row of k coefficients for each column */
};

struct reed_solomon_repair {
    struct code_repair repair;
    struct product decoder;
};

static int product_prepare(struct product *product, uint8_t *coefficients)
{
    if (product->targets == 0)
        return 0;
    product->tables = malloc((size_t)product->sources * (size_t)product->targets * TABLE_BYTES);
    if (!product->tables)
        return -1;
    ec_init_tables(product->sources, product->targets, coefficients, product->tables);
    return 0;
}

static void product_run(const struct product *product, const struct code_column *columns,
                        size_t cell_bytes)
{
    uint8_t *buffers[CODE_MAX_COLUMNS];
    for (size_t at = 0; product->targets > 0 && at < cell_bytes; at += PIECE_BYTES) {
        for (int i = 0; i < product->sources + product->targets; i++) {
            int column = product->columns[i];
            bool is_data = column < product->sources;
            buffers[i] = (is_data ? columns[column].data : columns[column].parity) + at;
        }
        size_t bytes = cell_bytes - at < PIECE_BYTES ? cell_bytes - at : PIECE_BYTES;
        ec_encode_data((int)bytes, product->sources, product->targets, product->tables, buffers,
                       buffers + product->sources);
    }
}

/* The readable columns are a square part of the generator times the data. Invert that part. */
static int prepare_decoder(const struct reed_solomon *self, struct product *decoder)
{
    int k = decoder->sources;
    uint8_t matrix[CODE_MAX_COLUMNS * CODE_MAX_COLUMNS];
    uint8_t inverse[CODE_MAX_COLUMNS * CODE_MAX_COLUMNS];
    for (int row = 0; row < k; row++)
        for (int j = 0; j < k; j++)
            matrix[row * k + j] = self->generator[decoder->columns[row] * k + j];
    if (gf_invert_matrix(matrix, inverse, k) != 0) {
        errno = EINVAL;
        return -1;
    }
    for (int row = 0; row < decoder->targets; row++)
        for (int j = 0; j < k; j++)
            matrix[row * k + j] = inverse[decoder->columns[k + row] * k + j];
    return product_prepare(decoder, matrix);
}

static void repair_destroy(struct code_repair *repair)
{
    free(((struct reed_solomon_repair *)repair)->decoder.tables);
    free(repair);
}

static struct code_repair *repair_create(struct code *code, const enum column_role *roles)
{
    struct reed_solomon_repair *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->repair.code = code;
    struct product *decoder = &self->decoder;
    for (int column = 0; column < code->columns; column++)
        if (roles[column] == COLUMN_READABLE)
            decoder->columns[decoder->sources++] = column;
    for (int column = 0; column < decoder->sources; column++)
        if (roles[column] == COLUMN_ERASED)
            decoder->columns[decoder->sources + decoder->targets++] = column;
    for (int i = 0; i < decoder->sources; i++)
        self->repair.reads[decoder->columns[i]] = decoder->targets > 0;

    if (prepare_decoder((struct reed_solomon *)code, decoder) < 0) {
        repair_destroy(&self->repair);
        return NULL;
    }
    return &self->repair;
}

static void repair_run(struct code_repair *repair, const struct code_column *columns,
                       size_t cell_bytes)
{
    product_run(&((struct reed_solomon_repair *)repair)->decoder, columns, cell_bytes);
}

static void encode(struct code *code, const struct code_column *columns, size_t cell_bytes)
{
    product_run(&((struct reed_solomon *)code)->encoder, columns, cell_bytes);
}

static void destroy(struct code *code)
{
    free(((struct reed_solomon *)code)->encoder.tables);
    free(code);
}

static const struct code_methods methods = {destroy, encode, repair_create, repair_destroy,
                                            repair_run};

struct code *code_create_rs(int members, int tolerance)
{
    int k = members - tolerance;
    struct reed_solomon *self = calloc(1, sizeof *self + (size_t)members * (size_t)k);
    if (!self)
        return NULL;
    self->code =
        (struct code){.methods = &methods, .columns = members, .tolerance = tolerance, .rows = 1};
    self->encoder = (struct product){.sources = k, .targets = tolerance};
    for (int column = 0; column < members; column++) {
        self->code.data_cells[column] = column < k;
        self->encoder.columns[column] = column;
    }
    gf_gen_cauchy1_matrix(self->generator, members, k);
    if (product_prepare(&self->encoder, self->generator + k * k) < 0) {
        destroy(&self->code);
        return NULL;
    }
    return &self->code;
}
