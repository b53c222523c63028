#include "sidecar/control/faults/saved_log.h"

#include <errno.h>
#include <glib.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>

enum {
    LINE_SIZE = 8192
};

/* A crash leaves runs of NUL in a log; dropping them also reads the ASCII in UTF-16. */
static int next_byte(FILE *file)
{
    int byte;
    while ((byte = getc_unlocked(file)) == 0 || byte >= 0xfe)
        continue;
    return byte;
}

static bool read_line(FILE *file, char line[LINE_SIZE])
{
    size_t length = 0;
    int byte;
    while ((byte = next_byte(file)) != EOF && byte != '\n' && byte != '\r')
        if (byte == 0xa0 && length && line[length - 1] == '\xc2')
            line[length - 1] = ' '; /* a no-break space, from a web page */
        else if (length < LINE_SIZE - 1)
            line[length++] = (char)byte;
    line[length] = '\0';
    bool ended = byte != EOF;
    while (byte == '\r')
        byte = next_byte(file);
    if (byte != '\n')
        ungetc(byte, file);
    return ended || length > 0;
}

static bool is_packed(const char *start)
{
    return g_str_has_prefix(start, "\x1f\x8b") || g_str_has_prefix(start, "\3757zXZ") ||
           g_str_has_prefix(start, "\x28\xb5\x2f\xfd") || g_str_has_prefix(start, "LPKSHHRH");
}

static int read_lines(FILE *file, const char *path, saved_line_f each, void *context,
                      struct problem *problem)
{
    char line[LINE_SIZE];
    for (long number = 1; read_line(file, line); number++) {
        if (number == 1 && is_packed(line))
            return problem_set(problem, "%s is not text; pipe it through zcat or journalctl", path);
        each(line, number, context);
    }
    return ferror(file) ? problem_set(problem, "cannot read %s: %s", path, strerror(errno)) : 0;
}

int saved_log_read(const char *path, saved_line_f each, void *context, struct problem *problem)
{
    if (strcmp(path, "-") == 0)
        return read_lines(stdin, "the input", each, context, problem);
    FILE *file = fopen(path, "re");
    if (!file)
        return problem_set(problem, "cannot read %s: %s", path, strerror(errno));
    int status = read_lines(file, path, each, context, problem);
    fclose(file);
    return status;
}
