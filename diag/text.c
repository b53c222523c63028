#include "diag/text.h"

#include "common/hostlist.h"

#include <errno.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

static GString *read_bytes(const char *path, struct problem *problem)
{
    FILE *file = fopen(path, "re");
    GString *bytes = g_string_new(NULL);
    char block[1 << 16];
    for (size_t got;
         file && bytes->len <= TEXT_FILE_LIMIT && (got = fread(block, 1, sizeof block, file));)
        g_string_append_len(bytes, block, (gssize)got);

    int status = 0;
    if (!file || ferror(file))
        status = problem_set(problem, "cannot read %s: %s", path, strerror(errno));
    else if (bytes->len > TEXT_FILE_LIMIT)
        status =
            problem_set(problem, "%s is over the limit of %d MiB", path, TEXT_FILE_LIMIT >> 20);
    if (file)
        fclose(file);
    if (status < 0) {
        g_string_free(bytes, TRUE);
        return NULL;
    }
    return bytes;
}

static char *decode(const GString *bytes)
{
    if (g_str_has_prefix(bytes->str, "\xff\xfe") || g_str_has_prefix(bytes->str, "\xfe\xff")) {
        gsize length;
        g_autofree char *text =
            g_convert(bytes->str, (gssize)bytes->len, "UTF-8", "UTF-16", NULL, &length, NULL);
        return text && strlen(text) == length ? g_steal_pointer(&text) : NULL;
    }
    if (strlen(bytes->str) != bytes->len)
        return NULL;
    return g_utf8_make_valid(bytes->str, (gssize)bytes->len);
}

/* Files joined with cat have byte order marks in the middle too. */
static void normalize(char *text)
{
    char *to = text;
    for (const char *from = text; *from;) {
        if (strncmp(from, "\xef\xbb\xbf", 3) == 0) {
            from += 3;
        } else if (strncmp(from, "\xc2\xa0", 2) == 0) {
            *to++ = ' ';
            from += 2;
        } else if (*from == '\r') {
            from += from[1] == '\n' ? 2 : 1;
            *to++ = '\n';
        } else {
            *to++ = *from++;
        }
    }
    *to = '\0';
}

char *text_read_file(const char *path, struct problem *problem)
{
    g_autoptr(GString) bytes = read_bytes(path, problem);
    if (!bytes)
        return NULL;
    char *text = decode(bytes);
    if (text)
        normalize(text);
    else
        problem_describe(problem, "%s is not a text file", path);
    return text;
}

json_t *text_read_json(const char *path)
{
    g_autofree char *text = text_read_file(path, NULL);
    return text ? json_loads(text, 0, NULL) : NULL;
}

static char *strip_comment(char *line)
{
    char *mark = strchr(line, '#');
    while (mark && mark != line && !g_ascii_isspace(mark[-1]))
        mark = strchr(mark + 1, '#');
    if (mark)
        *mark = '\0';
    return g_strstrip(line);
}

int text_each_line(const char *path, text_line_f each, void *context, struct problem *problem)
{
    g_autofree char *text = text_read_file(path, problem);
    if (!text)
        return -1;
    char *rest = text;
    for (int number = 1; rest; number++) {
        char *line = strip_comment(strsep(&rest, "\n"));
        if (strlen(line) > TEXT_LINE_LIMIT)
            return problem_set(problem, "%s:%d: the line is over the limit of %d MiB", path, number,
                               TEXT_LINE_LIMIT >> 20);
        struct problem cause;
        if (*line && each(line, number, context, &cause) < 0)
            return problem_set(problem, "%s:%d: %s", path, number, text_make_printable(cause.text));
    }
    return 0;
}

char *text_make_printable(char *text)
{
    for (char *at = text; *at;) {
        if (g_ascii_isprint(*at)) {
            at++;
            continue;
        }
        gunichar character = g_utf8_get_char_validated(at, -1);
        if (!g_unichar_validate(character)) {
            *at++ = '?';
            continue;
        }
        char *next = g_utf8_next_char(at);
        bool reorders = g_unichar_type(character) == G_UNICODE_FORMAT;
        if (g_unichar_iscntrl(character) || reorders)
            memset(at, ' ', (size_t)(next - at));
        at = next;
    }
    return text;
}

static int by_host(const void *a, const void *b)
{
    return hostlist_compare(*(char *const *)a, *(char *const *)b);
}

char *text_fold_hosts(const GPtrArray *names)
{
    g_autoptr(GPtrArray) sorted = g_ptr_array_new();
    g_ptr_array_extend(sorted, (GPtrArray *)names, NULL, NULL);
    g_ptr_array_sort(sorted, by_host);
    char *folded = hostlist_fold((const char *const *)sorted->pdata, sorted->len);
    char *result = text_make_printable(g_strdup(folded ? folded : ""));
    free(folded);
    return result;
}

int text_choice(const char *word, const char *const *choices, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (g_ascii_strcasecmp(word, choices[i]) == 0)
            return (int)i;
    return -1;
}
