/* Runs ftbench and reads its JSON. All that is returned lives as long as the test. */
#ifndef TESTS_BENCH_RESULTS_H
#define TESTS_BENCH_RESULTS_H

#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <jansson.h>

/* The rows of the command's first table. Its stores lie in the scratch directory. */
json_t *ftbench_rows(const char *arguments);

double number_at(const json_t *rows, size_t index, const char *key);
const char *text_at(const json_t *rows, size_t index, const char *key);

/* Status 64, nothing on stdout, and `part` on stderr. */
void assert_refused(const char *arguments, const char *part);

#endif
