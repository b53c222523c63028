#include "sidecar/util/ini.h"

#include "sidecar/util/text_file.h"

static int read_line(char *line, int number G_GNUC_UNUSED, void *context, struct problem *problem)
{
    const struct ini_reader *reader = context;
    char *mark = *line == '[' ? strrchr(line, ']') : NULL;
    if (*line == ';' || (mark && !reader->section))
        return 0;
    if (mark && !mark[1]) {
        *mark = '\0';
        return reader->section(line + 1, reader->context, problem);
    }
    if (!(mark = strpbrk(line, "=:")))
        return problem_set(problem, "\"%s\" is not KEY = VALUE", line);
    *mark = '\0';
    return reader->setting(g_strstrip(line), g_strstrip(mark + 1), reader->context, problem);
}

int ini_read(const char *path, struct ini_reader reader, struct problem *problem)
{
    return text_each_line(path, read_line, &reader, problem);
}

char *ini_unquote(char *value)
{
    size_t length = strlen(value);
    if (length < 2 || !strchr("\"'", *value) || value[length - 1] != *value)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}
