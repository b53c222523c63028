/* A list of XORs between the cells of a stripe, run over one cache-sized slice at a time. */
#ifndef CODES_SCHEDULE_H
#define CODES_SCHEDULE_H

#include "codes/family.h"

/* Rows count a column's data cells, then its parity cells. */
struct cell {
    uint8_t column;
    uint8_t row;
};

/* Cells whose XOR is zero. As a step of a schedule, it computes the last from the others. */
struct equation {
    int count;
    struct cell cells[CODE_MAX_COLUMNS];
};

struct schedule;

/*
 * Copies the steps and borrows `code`. Cells of the columns marked in `temporary` (which may be
 * NULL) live in the schedule's own memory, not in the stripe. NULL if memory ran out.
 */
struct schedule *schedule_create(const struct code *code, const struct equation *steps, int count,
                                 const bool *temporary);
void schedule_destroy(struct schedule *schedule);

void schedule_run(struct schedule *schedule, const struct code_column *columns, size_t cell_bytes);

#endif
