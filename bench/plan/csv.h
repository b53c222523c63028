/* Splits the text of a CSV file into records. */
#ifndef BENCH_PLAN_CSV_H
#define BENCH_PLAN_CSV_H

#include "common/problem.h"

#include <glib.h>

struct csv {
    const char *next; /* the text, whose lines end in "\n" */
    char separator;
    int line; /* where the last record began */
    int lines_read;
};

/*
 * Replaces the contents of `fields` by the next record that is not empty, without outer spaces.
 * Returns 1, or 0 at the end, or -1 and a sentence.
 */
int csv_read(struct csv *csv, GPtrArray *fields, struct problem *problem);

#endif
