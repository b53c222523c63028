#include "bench/plan/csv.h"

#include <stdbool.h>
#include <string.h>

enum {
    MAX_FIELDS = 4096
};

/* Stops at what ends the field. NULL if a quote is never closed. */
static char *read_field(struct csv *csv)
{
    g_autoptr(GString) field = g_string_new("");
    const char *at = csv->next + strspn(csv->next, " ");
    bool quoted = *at == '"';
    for (at += quoted; *at && (quoted || (*at != csv->separator && *at != '\n')); at++) {
        if (quoted && *at == '"' && at[1] != '"') {
            quoted = false;
            continue;
        }
        at += quoted && *at == '"';
        csv->lines_read += *at == '\n';
        g_string_append_c(field, *at);
    }
    csv->next = at;
    return quoted ? NULL : g_strstrip(g_strdup(field->str));
}

int csv_read(struct csv *csv, GPtrArray *fields, struct problem *problem)
{
    for (bool empty = true; *csv->next;) {
        g_ptr_array_set_size(fields, 0);
        csv->line = ++csv->lines_read;
        for (char end = csv->separator; end == csv->separator;) {
            char *field = read_field(csv);
            if (!field)
                return problem_set(problem, "a quotation mark is never closed");
            g_ptr_array_add(fields, field);
            if (fields->len > MAX_FIELDS)
                return problem_set(problem, "there are more than %d columns", MAX_FIELDS);
            empty &= *field == '\0';
            end = *csv->next;
            csv->next += end != '\0';
        }
        if (!empty)
            return 1;
    }
    return 0;
}
