/* A command's results, printed as tables for people or as one JSON document. */
#ifndef BENCH_REPORT_H
#define BENCH_REPORT_H

#include <glib.h>
#include <jansson.h>

/* A list of these ends with {0}. */
struct column {
    const char *key;     /* in a row, with its unit: "median_ms" */
    const char *heading; /* a column that no row fills is left out */
    int decimals;        /* shown of a real number; if negative, significant digits */
};

struct report;
struct table;

struct report *report_create(const char *command);
void report_destroy(struct report *report);

/* Where --json is recorded. */
gboolean *report_json_flag(struct report *report);

/* Adds a table, which the report owns. `name` is its key in JSON; `columns` must be static. */
struct table *report_table(struct report *report, const char *name, const struct column *columns,
                           const char *title_format, ...) G_GNUC_PRINTF(4, 5);

/*
 * Adds a row, as json_pack takes it: table_row(table, "{s:s, s:f}", "code", "rdp", "gb_s", 1.5).
 * Keys without a column appear in JSON only. The row is returned for additions, and stays owned.
 */
json_t *table_row(struct table *table, const char *pack_format, ...);

/* Adds a real number to a row, unless it is NAN. */
void row_set(json_t *row, const char *key, double value);

/* Adds a sentence below the table. */
void table_note(struct table *table, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Both borrowed. */
json_t *table_rows(const struct table *table);
const char *table_title(const struct table *table);

/* A row's value as the table shows it, or NULL if it has none. Free it with g_free. */
char *table_cell(const struct table *table, const json_t *row, const char *key);

/* Prints the tables that have rows, if any. `error` may be NULL. -1 and errno if stdout failed. */
int report_print(const struct report *report, const char *error);

#endif
