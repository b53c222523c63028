/* What a row of list.h provides. A code made of XORs needs only its equations: see array.h.
 * Any other has one row. */
#ifndef CODES_FAMILY_H
#define CODES_FAMILY_H

#include "codes/code.h"

/* An implementation puts each of these first in a struct of its own. */
struct code {
    const struct code_methods *methods;
    int columns;
    int tolerance;
    bool xor_only;
    int rows;                         /* cells in every column */
    int data_cells[CODE_MAX_COLUMNS]; /* the rest of the column is parity */
};

struct code_repair {
    struct code *code; /* borrowed */
    bool reads[CODE_MAX_COLUMNS];
};

/* What a repair may do with a column. Exactly `tolerance` columns are not COLUMN_READABLE. */
enum column_role {
    COLUMN_READABLE,
    COLUMN_ERASED,
    COLUMN_SKIPPED /* whole, but the others suffice: neither read nor written */
};

struct code_methods {
    void (*destroy)(struct code *code);
    void (*encode)(struct code *code, const struct code_column *columns, size_t cell_bytes);
    struct code_repair *(*repair_create)(struct code *code, const enum column_role *roles);
    void (*repair_destroy)(struct code_repair *repair);
    void (*repair_run)(struct code_repair *repair, const struct code_column *columns,
                       size_t cell_bytes);
};

/* code.c has checked that 0 < tolerance < members <= CODE_MAX_COLUMNS. NULL if memory ran out. */
typedef struct code *code_family_f(int members, int tolerance);

#define CODE_ROW_CREATE(kind, scheme, losses) code_family_f code_create_##scheme;
CODE_LIST(CODE_ROW_CREATE)

#endif
