/*
 * Erasure codes behind one interface.
 *
 * A stripe is an array of equal cells. Each column lives on one rank and has some data cells, some
 * parity cells, or both. A column's data cells are contiguous, and so are its parity cells. Buffers
 * may have any alignment and length; multiples of CODE_ALIGNMENT take the fast path. Results are
 * visible to other cores when a call returns. An object serves one thread at a time.
 */
#ifndef CODES_CODE_H
#define CODES_CODE_H

#include "codes/list.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    CODE_ALIGNMENT = 64,
    CODE_MAX_COLUMNS = 128
};

struct code_column {
    uint8_t *data;
    uint8_t *parity;
};

struct code;
struct code_repair;

/* The losses that a code tolerates, which are `parities` if the list leaves them open; or 0. */
int code_kind_tolerance(enum code_kind kind, int parities);

/*
 * The code for a group of `members`, which must exceed the losses that it tolerates. NULL with
 * errno EINVAL or ENOMEM.
 */
struct code *code_create(enum code_kind kind, int members, int parities);
void code_destroy(struct code *code);

/* As many as there are members, except that X-Code has the largest prime that fits. */
int code_columns(const struct code *code);
int code_tolerance(const struct code *code);
int code_data_cells(const struct code *code, int column);
int code_parity_cells(const struct code *code, int column);

/* Whether each parity cell is an XOR of data cells. If not, every column is a single cell. */
bool code_is_xor_only(const struct code *code);

/* Writes every parity cell from the data cells. */
void code_encode(struct code *code, const struct code_column *columns, size_t cell_bytes);

/*
 * Prepares the repair of the columns marked in `erased`, to be run on any number of stripes. It
 * borrows `code`. NULL with errno EINVAL if too many are erased, or ENOMEM.
 */
struct code_repair *code_repair_create(struct code *code, const bool *erased);
void code_repair_destroy(struct code_repair *repair);

/* Whether the repair reads this column. One that it neither reads nor rewrites may be NULL. */
bool code_repair_reads(const struct code_repair *repair, int column);

/*
 * Rewrites the data cells of the erased columns. Their parity cells must exist and may be used as
 * scratch space; code_encode brings them back.
 */
void code_repair_run(struct code_repair *repair, const struct code_column *columns,
                     size_t cell_bytes);

#endif
