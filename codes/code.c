#include "codes/code.h"

#include "codes/family.h"

#include <errno.h>

#define FAMILY(kind, scheme, losses) [kind] = {losses, code_create_##scheme},

static const struct {
    int tolerance;
    code_family_f *create;
} families[] = {CODE_LIST(FAMILY)};

int code_kind_tolerance(enum code_kind kind, int parities)
{
    if (kind <= CODE_NONE || kind >= CODE_KINDS_END)
        return 0;
    return families[kind].tolerance == CODE_ANY_LOSSES ? parities : families[kind].tolerance;
}

struct code *code_create(enum code_kind kind, int members, int parities)
{
    int tolerance = code_kind_tolerance(kind, parities);
    if (tolerance > 0 && members > tolerance && members <= CODE_MAX_COLUMNS)
        return families[kind].create(members, tolerance);
    errno = EINVAL;
    return NULL;
}

void code_destroy(struct code *code)
{
    if (code)
        code->methods->destroy(code);
}

int code_columns(const struct code *code)
{
    return code->columns;
}

int code_tolerance(const struct code *code)
{
    return code->tolerance;
}

int code_data_cells(const struct code *code, int column)
{
    return code->data_cells[column];
}

int code_parity_cells(const struct code *code, int column)
{
    return code->rows - code->data_cells[column];
}

bool code_is_xor_only(const struct code *code)
{
    return code->xor_only;
}

void code_encode(struct code *code, const struct code_column *columns, size_t cell_bytes)
{
    code->methods->encode(code, columns, cell_bytes);
}

struct code_repair *code_repair_create(struct code *code, const bool *erased)
{
    int surplus = code->tolerance;
    for (int column = 0; column < code->columns; column++)
        surplus -= erased[column];
    if (surplus < 0) {
        errno = EINVAL;
        return NULL;
    }

    /* Each column read is a transfer. The last ones go unread: their parity costs most to use. */
    enum column_role roles[CODE_MAX_COLUMNS];
    for (int column = code->columns - 1; column >= 0; column--) {
        if (erased[column])
            roles[column] = COLUMN_ERASED;
        else
            roles[column] = surplus-- > 0 ? COLUMN_SKIPPED : COLUMN_READABLE;
    }
    return code->methods->repair_create(code, roles);
}

void code_repair_destroy(struct code_repair *repair)
{
    if (repair)
        repair->code->methods->repair_destroy(repair);
}

bool code_repair_reads(const struct code_repair *repair, int column)
{
    return repair->reads[column];
}

void code_repair_run(struct code_repair *repair, const struct code_column *columns,
                     size_t cell_bytes)
{
    repair->code->methods->repair_run(repair, columns, cell_bytes);
}
