#include "codes/array.h"

#include <errno.h>
#include <stdlib.h>

struct array {
    struct code code;
    struct schedule *encoder;
    int count;
    struct equation equations[];
};

struct array_repair {
    struct code_repair repair;
    struct schedule *schedule;
};

struct cell_set {
    bool has[CODE_MAX_COLUMNS][CODE_MAX_COLUMNS];
};

static bool *member(struct cell_set *set, struct cell cell)
{
    return &set->has[cell.column][cell.row];
}

/* The position of the equation's unknown cell if it has exactly one, else -1. */
static int only_unknown(const struct equation *equation, struct cell_set *unknown)
{
    int position = -1;
    for (int i = 0; i < equation->count; i++) {
        if (!*member(unknown, equation->cells[i]))
            continue;
        if (position >= 0)
            return -1;
        position = i;
    }
    return position;
}

/* Orders the equations so that each gives one missing cell. Returns the number of steps. */
static int solve(const struct array *array, const enum column_role *roles, struct equation *steps)
{
    struct cell_set unknown = {0};
    for (int column = 0; column < array->code.columns; column++)
        for (int row = 0; row < array->code.rows; row++)
            unknown.has[column][row] = roles[column] != COLUMN_READABLE;

    int count = 0;
    for (int before = -1; count > before;) {
        before = count;
        for (int i = 0; i < array->count; i++) {
            const struct equation *equation = &array->equations[i];
            int position = only_unknown(equation, &unknown);
            if (position < 0)
                continue;
            struct equation *step = &steps[count++];
            *step = *equation;
            step->cells[position] = equation->cells[equation->count - 1];
            step->cells[equation->count - 1] = equation->cells[position];
            *member(&unknown, equation->cells[position]) = false;
        }
    }
    return count;
}

/* Keeps the steps that lead to erased data, at the end of the list. Returns the first of them. */
static int prune(const struct code *code, const enum column_role *roles, struct equation *steps,
                 int count)
{
    struct cell_set needed = {0};
    for (int column = 0; column < code->columns; column++)
        for (int row = 0; row < code->data_cells[column]; row++)
            needed.has[column][row] = roles[column] == COLUMN_ERASED;

    int first = count;
    for (int i = count - 1; i >= 0; i--) {
        if (!*member(&needed, steps[i].cells[steps[i].count - 1]))
            continue;
        for (int cell = 0; cell < steps[i].count; cell++)
            *member(&needed, steps[i].cells[cell]) = true;
        steps[--first] = steps[i];
    }
    return first;
}

static struct schedule *schedule_repair(const struct array *array, const enum column_role *roles,
                                        bool *reads)
{
    struct equation *steps = malloc((size_t)array->count * sizeof *steps);
    if (!steps)
        return NULL;
    int end = solve(array, roles, steps);
    if (end < array->count) { /* the code's equations do not keep the promise of array.h */
        free(steps);
        errno = EINVAL;
        return NULL;
    }
    int first = prune(&array->code, roles, steps, end);

    bool temporary[CODE_MAX_COLUMNS] = {0};
    for (int i = first; i < end; i++) {
        for (int cell = 0; cell < steps[i].count; cell++) {
            int column = steps[i].cells[cell].column;
            reads[column] = roles[column] == COLUMN_READABLE;
            temporary[column] = roles[column] == COLUMN_SKIPPED;
        }
    }
    struct schedule *schedule =
        schedule_create(&array->code, steps + first, end - first, temporary);
    free(steps);
    return schedule;
}

static struct code_repair *repair_create(struct code *code, const enum column_role *roles)
{
    struct array_repair *self = calloc(1, sizeof *self);
    if (!self)
        return NULL;
    self->repair.code = code;
    self->schedule = schedule_repair((struct array *)code, roles, self->repair.reads);
    if (!self->schedule) {
        free(self);
        return NULL;
    }
    return &self->repair;
}

static void repair_destroy(struct code_repair *repair)
{
    schedule_destroy(((struct array_repair *)repair)->schedule);
    free(repair);
}

static void repair_run(struct code_repair *repair, const struct code_column *columns,
                       size_t cell_bytes)
{
    schedule_run(((struct array_repair *)repair)->schedule, columns, cell_bytes);
}

static void encode(struct code *code, const struct code_column *columns, size_t cell_bytes)
{
    schedule_run(((struct array *)code)->encoder, columns, cell_bytes);
}

static void destroy(struct code *code)
{
    schedule_destroy(((struct array *)code)->encoder);
    free(code);
}

static const struct code_methods methods = {destroy, encode, repair_create, repair_destroy,
                                            repair_run};

struct code *array_create(const struct code *shape, array_equation_f *state_equation)
{
    int count = 0;
    for (int column = 0; column < shape->columns; column++)
        count += code_parity_cells(shape, column);

    struct array *array = calloc(1, sizeof *array + (size_t)count * sizeof(struct equation));
    if (!array)
        return NULL;
    array->code = *shape;
    array->code.methods = &methods;
    array->code.xor_only = true;
    array->count = count;
    for (int i = 0; i < count; i++)
        state_equation(shape, i, &array->equations[i]);
    array->encoder = schedule_create(&array->code, array->equations, count, NULL);
    if (!array->encoder) {
        free(array);
        return NULL;
    }
    return &array->code;
}

void equation_add(struct equation *equation, int row, int column)
{
    equation->cells[equation->count++] = (struct cell){(uint8_t)column, (uint8_t)row};
}

bool is_prime(int number)
{
    for (int divisor = 2; divisor * divisor <= number; divisor++)
        if (number % divisor == 0)
            return false;
    return number >= 2;
}
