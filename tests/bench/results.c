#include "tests/bench/results.h"

json_t *ftbench_rows(const char *arguments)
{
    struct process run =
        process_run("env FTCKPT_STORE=%s ftbench %s --json", scratch_path("store"), arguments);
    assert_status(run, 0);
    json_t *document = json_loads(run.out, 0, NULL);
    cr_assert_not_null(document, "not JSON: %s", run.out);
    cr_assert_eq(json_integer_value(json_object_get(document, "format")), 1);
    json_t *table = json_object_iter_value(json_object_iter(json_object_get(document, "tables")));
    return json_object_get(table, "rows");
}

double number_at(const json_t *rows, size_t index, const char *key)
{
    json_t *value = json_object_get(json_array_get(rows, index), key);
    cr_assert(json_is_number(value), "row %zu has no number \"%s\"", index, key);
    return json_number_value(value);
}

const char *text_at(const json_t *rows, size_t index, const char *key)
{
    json_t *value = json_object_get(json_array_get(rows, index), key);
    cr_assert(json_is_string(value), "row %zu has no text \"%s\"", index, key);
    return json_string_value(value);
}

void assert_refused(const char *arguments, const char *part)
{
    struct process run = process_run("ftbench %s", arguments);
    assert_status(run, 64);
    assert_contains(run.err, part);
    cr_assert_str_empty(run.out);
}
