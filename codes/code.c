#include "codes/code.h"

#include "codes/family.h"

#include <errno.h>

enum {
    CHOSEN_BY_CALLER = 0
};

static const struct family {
    enum code_kind kind;
    int tolerance;
    code_family_f *create;
} families[] = {
    {CODE_XOR, 1, code_create_raid5},
    {CODE_RDP, 2, code_create_rdp},
    {CODE_XCODE, 2, code_create_xcode},
    {CODE_RS, CHOSEN_BY_CALLER, code_create_reed_solomon},
};

struct code *code_create(enum code_kind kind, int members, int parities)
{
    for (size_t i = 0; i < sizeof families / sizeof *families; i++) {
        const struct family *family = &families[i];
        int tolerance = family->tolerance == CHOSEN_BY_CALLER ? parities : family->tolerance;
        if (family->kind == kind && tolerance > 0 && members > tolerance &&
            members <= CODE_MAX_COLUMNS)
            return family->create(members, tolerance);
    }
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
