#include "tests/fuzz/harness.h"

#include "common/hostlist.h"
#include "diag/text.h"
#include "sidecar/util/text_file.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_NAMES = 256 /* longer lists take time and reach nothing new */
};

unsigned take_byte(struct input *input)
{
    if (input->size == 0)
        return 0;
    input->size--;
    return *input->data++;
}

char *take_line(struct input *input)
{
    GString *line = g_string_new(NULL);
    for (unsigned byte; input->size > 0 && (byte = take_byte(input)) != '\n';)
        g_string_append_c(line, (char)byte);
    return g_string_free(line, FALSE);
}

void take_patches(struct input *input, void *words, size_t bytes)
{
    while (input->size > 0) {
        uint8_t *word = (uint8_t *)words + take_byte(input) % (bytes / 4) * 4;
        for (int i = 0; i < 4; i++)
            word[i] ^= (uint8_t)take_byte(input);
    }
}

const char *work_directory(void)
{
    static char *path;
    if (!path)
        path = g_dir_make_tmp("ftckpt-fuzz-XXXXXX", NULL);
    g_assert_nonnull(path);
    return path;
}

void write_file(const char *path, const void *data, size_t size)
{
    FILE *file = fopen(path, "we");
    g_assert_true(file && fwrite(data, 1, size, file) == size && fclose(file) == 0);
}

const char *file_holding(const void *data, size_t size)
{
    static char *path;
    if (!path)
        path = g_build_filename(work_directory(), "input", NULL);
    write_file(path, data, size);
    return path;
}

void assert_printable(const char *text)
{
    g_autofree char *printable = text_make_printable(g_strdup(text));
    g_assert_cmpstr(text, ==, printable);
}

/* The linker's --wrap sends the parsers' calls through the next two functions. */
__typeof__(text_read_file) __real_text_read_file, __wrap_text_read_file;
__typeof__(hostlist_each) __real_hostlist_each, __wrap_hostlist_each;

/* An "include" that the fuzzer made up must not open the machine's files and devices. */
char *__wrap_text_read_file(const char *path, struct problem *problem)
{
    if (!g_str_has_prefix(path, work_directory()) && !g_str_has_prefix(path, SOURCE_DIR "/diag/")) {
        problem_describe(problem, "cannot read that file");
        return NULL;
    }
    return __real_text_read_file(path, problem);
}

static int count_name(const char *name, void *count, struct problem *problem)
{
    (void)name;
    return ++*(int *)count > MOST_NAMES ? problem_set(problem, "too long to fuzz") : 0;
}

int __wrap_hostlist_each(const char *text, hostlist_visit_f visit, void *arg,
                         struct problem *problem)
{
    if (__real_hostlist_each(text, count_name, &(int){0}, problem) < 0)
        return -1;
    return __real_hostlist_each(text, visit, arg, problem);
}
