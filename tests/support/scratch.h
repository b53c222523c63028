/* A private directory for one test. It is removed when the test's process ends. */
#ifndef TESTS_SUPPORT_SCRATCH_H
#define TESTS_SUPPORT_SCRATCH_H

#include "common/files.h"

/* The strings live as long as the test. */
const char *scratch_dir(void);
const char *scratch_path(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Writes a file, with its parent directories, and returns its path. */
const char *scratch_write(const char *name, const char *text);

/* The whole text of any file; empty if there is none. */
const char *read_text(const char *path);

/* A path under FTCKPT_TEST_DATA, or else among the small inputs of our own in tests/data. */
const char *test_data(const char *name);

/* Like g_strdup_printf, for strings that live as long as the test. */
const char *format_text(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
