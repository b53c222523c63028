#include "bench/report.h"

#include "sidecar/util/json.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    JSON_FORMAT_VERSION = 1
};

struct table {
    const char *name;
    const struct column *columns;
    json_t *content; /* title, rows and notes */
};

struct report {
    const char *command;
    gboolean json;
    GPtrArray *tables;
};

static void table_destroy(void *table)
{
    json_decref(((struct table *)table)->content);
    g_free(table);
}

struct report *report_create(const char *command)
{
    struct report *report = g_new0(struct report, 1);
    report->command = command;
    report->tables = g_ptr_array_new_with_free_func(table_destroy);
    return report;
}

void report_destroy(struct report *report)
{
    g_ptr_array_unref(report->tables);
    g_free(report);
}

gboolean *report_json_flag(struct report *report)
{
    return &report->json;
}

struct table *report_table(struct report *report, const char *name, const struct column *columns,
                           const char *title_format, ...)
{
    va_list arguments;
    va_start(arguments, title_format);
    g_autofree char *title = g_strdup_vprintf(title_format, arguments);
    va_end(arguments);

    struct table *table = g_new(struct table, 1);
    table->name = name;
    table->columns = columns;
    table->content =
        json_pack("{s:o, s:[], s:[]}", "title", json_from_text(title), "rows", "notes");
    g_ptr_array_add(report->tables, table);
    return table;
}

json_t *table_rows(const struct table *table)
{
    return json_object_get(table->content, "rows");
}

const char *table_title(const struct table *table)
{
    return json_string_value(json_object_get(table->content, "title"));
}

json_t *table_row(struct table *table, const char *pack_format, ...)
{
    va_list arguments;
    va_start(arguments, pack_format);
    json_error_t error;
    json_t *row = json_vpack_ex(&error, 0, pack_format, arguments);
    va_end(arguments);
    if (!row) {
        table_note(table, "A row is missing: %s.", error.text);
        return NULL;
    }
    json_array_append_new(table_rows(table), row);
    return row;
}

void row_set(json_t *row, const char *key, double value)
{
    if (isfinite(value))
        json_object_set_new(row, key, json_real(value));
}

void table_note(struct table *table, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *note = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    json_array_append_new(json_object_get(table->content, "notes"), json_from_text(note));
}

static char *cell_text(const json_t *value, int decimals)
{
    if (json_is_string(value))
        return g_strdup(json_string_value(value));
    if (json_is_integer(value))
        return g_strdup_printf("%" JSON_INTEGER_FORMAT, json_integer_value(value));
    if (json_is_real(value) && decimals < 0)
        return g_strdup_printf("%.*g", -decimals, json_real_value(value));
    if (json_is_real(value))
        return g_strdup_printf("%.*f", decimals, json_real_value(value));
    if (json_is_boolean(value))
        return g_strdup(json_is_true(value) ? "yes" : "no");
    return g_strdup("-");
}

char *table_cell(const struct table *table, const json_t *row, const char *key)
{
    const struct column *column = table->columns;
    while (column->key && strcmp(column->key, key) != 0)
        column++;
    const json_t *value = json_object_get(row, key);
    return value ? cell_text(value, column->decimals) : NULL;
}

/* Appends one column to each line: the heading, then the rows. Text goes left and numbers right. */
static void append_column(const struct table *table, const struct column *column, GString **lines)
{
    g_autoptr(GPtrArray) texts = g_ptr_array_new_with_free_func(g_free);
    g_ptr_array_add(texts, g_strdup(column->heading));
    gboolean filled = FALSE, is_text = FALSE;
    size_t index;
    json_t *row;
    json_array_foreach (table_rows(table), index, row) {
        json_t *value = json_object_get(row, column->key);
        filled |= value && !json_is_null(value);
        is_text |= json_is_string(value);
        g_ptr_array_add(texts, cell_text(value, column->decimals));
    }

    int width = 0;
    for (guint i = 0; i < texts->len; i++)
        width = MAX(width, (int)strlen(texts->pdata[i]));
    for (guint i = 0; filled && i < texts->len; i++)
        g_string_append_printf(lines[i], "%*s  ", is_text ? -width : width,
                               (char *)texts->pdata[i]);
}

static void print_table(const struct table *table)
{
    size_t count = json_array_size(table_rows(table)) + 1;
    GString **lines = g_new(GString *, count);
    for (size_t i = 0; i < count; i++)
        lines[i] = g_string_new("");
    for (const struct column *column = table->columns; column->key; column++)
        append_column(table, column, lines);

    printf("%s\n\n", table_title(table));
    for (size_t i = 0; i < count; i++) {
        printf("  %s\n", g_strchomp(lines[i]->str));
        g_string_free(lines[i], TRUE);
    }
    g_free(lines);
    size_t index;
    json_t *note;
    json_array_foreach (json_object_get(table->content, "notes"), index, note)
        printf("%s%s\n", index == 0 ? "\n" : "", json_string_value(note));
}

static void print_json(const struct report *report, json_t *tables, const char *error)
{
    json_t *document =
        json_pack("{s:i, s:s, s:s, s:s, s:i, s:O, s:o*}", "format", JSON_FORMAT_VERSION, "ftckpt",
                  PACKAGE_VERSION, "command", report->command, "host", g_get_host_name(), "cores",
                  (int)g_get_num_processors(), "tables", tables, "error",
                  error ? json_from_text(error) : NULL);
    json_dumpf(document, stdout, JSON_INDENT(2) | JSON_REAL_PRECISION(6));
    putchar('\n');
    json_decref(document);
}

int report_print(const struct report *report, const char *error)
{
    json_t *shown = json_object();
    for (guint i = 0; i < report->tables->len; i++) {
        const struct table *table = report->tables->pdata[i];
        if (json_array_size(table_rows(table)) == 0)
            continue;
        if (!report->json) {
            fputs(json_object_size(shown) > 0 ? "\n" : "", stdout);
            print_table(table);
        }
        json_object_set(shown, table->name, table->content);
    }
    if (report->json && json_object_size(shown) > 0)
        print_json(report, shown, error);
    json_decref(shown);
    return fflush(stdout) == 0 && !ferror(stdout) ? 0 : -1;
}
