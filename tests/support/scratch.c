#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <stdio.h>
#include <stdlib.h>

static char directory[] = "/tmp/ftckpt-test-XXXXXX";

static void remove_directory(void)
{
    remove_tree(directory);
}

const char *scratch_dir(void)
{
    static bool created;
    if (!created) {
        cr_assert_not_null(mkdtemp(directory));
        atexit(remove_directory);
        created = true;
    }
    return directory;
}

static const char *keep(char *text)
{
    const char *kept = g_intern_string(text);
    g_free(text);
    return kept;
}

const char *format_text(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return keep(text);
}

const char *scratch_path(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    const char *name = keep(g_strdup_vprintf(format, arguments));
    va_end(arguments);
    return format_text("%s/%s", scratch_dir(), name);
}

const char *scratch_write(const char *name, const char *text)
{
    const char *path = scratch_path("%s", name);
    g_mkdir_with_parents(keep(g_path_get_dirname(path)), 0700);
    cr_assert(g_file_set_contents(path, text, -1, NULL), "cannot write %s", path);
    return path;
}

const char *read_text(const char *path)
{
    char *text;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return "";
    /* mpirun ends some of its messages with a NUL, which would hide what follows. */
    for (char *nul = text; (nul = memchr(nul, '\0', length - (size_t)(nul - text)));)
        *nul = ' ';
    return keep(text);
}

const char *test_data(const char *name)
{
    const char *data = getenv("FTCKPT_TEST_DATA");
    return format_text("%s/%s", data ? data : SOURCE_DIR "/tests/data", name);
}
