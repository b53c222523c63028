/* Matrix Market files. Every rank reads the whole file, so all reach the same verdict. */
#include "matrix.h"

#include <ctype.h>
#include <errno.h>
#include <ftckpt.h>
#include <limits.h>
#include <math.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

struct reader {
    FILE *file;
    long number;
    char line[4096];
    const char *error;
    bool symmetric;
};

static bool refuse(struct reader *reader, const char *why)
{
    if (reader->error == NULL)
        reader->error = why;
    return false;
}

static char *skip_space(char *text)
{
    while (isspace((unsigned char)*text))
        text++;
    return text;
}

/* The next line that is not blank, or NULL. */
static char *next_line(struct reader *reader)
{
    while (fgets(reader->line, sizeof reader->line, reader->file)) {
        char *text = reader->line;
        if (reader->number++ == 0 && strncmp(text, "\xef\xbb\xbf", 3) == 0)
            text += 3;
        if (strchr(text, '\n') == NULL && !feof(reader->file)) {
            refuse(reader, "this is not a line of plain text under 4096 characters");
            return NULL;
        }
        text = skip_space(text);
        if (*text)
            return text;
    }
    if (ferror(reader->file))
        refuse(reader, strerror(errno));
    return NULL;
}

static char *next_data(struct reader *reader)
{
    char *text = next_line(reader);
    while (text && *text == '%')
        text = next_line(reader);
    return text;
}

static bool parse_three(char *text, double numbers[3])
{
    for (int i = 0; i < 3; i++) {
        char *end = NULL;
        numbers[i] = strtod(text, &end);
        if (end == text || !isfinite(numbers[i]) || (*end && !isspace((unsigned char)*end)))
            return false;
        text = end;
    }
    return *skip_space(text) == '\0';
}

static bool is_whole(double number, double low, double high)
{
    return number >= low && number <= high && number == floor(number);
}

static bool read_banner(struct reader *reader)
{
    char word[5][32];
    const char *text = next_line(reader);
    if (!text ||
        sscanf(text, "%31s %31s %31s %31s %31s", word[0], word[1], word[2], word[3], word[4]) < 5 ||
        strcasecmp(word[0], "%%MatrixMarket") != 0 || strcasecmp(word[1], "matrix") != 0)
        return refuse(reader, "expected a banner like "
                              "'%%MatrixMarket matrix coordinate real symmetric'");
    if (strcasecmp(word[2], "coordinate") != 0)
        return refuse(reader, "the format must be coordinate");
    if (strcasecmp(word[3], "real") != 0 && strcasecmp(word[3], "integer") != 0)
        return refuse(reader, "the values must be real or integer");
    reader->symmetric = strcasecmp(word[4], "symmetric") == 0;
    if (!reader->symmetric && strcasecmp(word[4], "general") != 0)
        return refuse(reader, "the symmetry must be symmetric or general");
    return true;
}

static bool read_size(struct reader *reader, double size[3])
{
    char *text = next_data(reader);
    if (!text || !parse_three(text, size) || !is_whole(size[0], 1, INT_MAX - 1) ||
        !is_whole(size[2], 0, 1e15))
        return refuse(reader, "expected the numbers of rows (under 2^31), columns and entries");
    if (size[0] != size[1])
        return refuse(reader, "the matrix must be square");
    if (size[2] < size[0])
        return refuse(reader, "there are too few entries to fill the diagonal");
    return true;
}

static bool read_entries(struct reader *reader, struct matrix *a, long long count)
{
    bool lower = false, upper = false;
    for (; count > 0; count--) {
        double entry[3];
        char *text = next_data(reader);
        if (!text)
            return refuse(reader, "the file ends before its last entry");
        if (!parse_three(text, entry))
            return refuse(reader, "expected a row, a column and a finite value");
        if (!is_whole(entry[0], 1, a->order) || !is_whole(entry[1], 1, a->order))
            return refuse(reader, "the row or the column is outside the matrix");
        int row = (int)entry[0] - 1, column = (int)entry[1] - 1;
        lower |= row > column;
        upper |= row < column;
        if (reader->symmetric && lower && upper)
            return refuse(reader, "a symmetric file must list only one triangle");
        matrix_add(a, row, column, entry[2]);
        if (reader->symmetric && row != column)
            matrix_add(a, column, row, entry[2]); /* NOLINT: mirrored on purpose */
    }
    if (next_data(reader))
        return refuse(reader, "there are more entries than the size line says");
    return reader->error == NULL;
}

static void close_file(void *file)
{
    fclose(file);
}

struct matrix *matrix_read(MPI_Comm comm, const char *path)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    struct reader reader = {.file = fopen(path, "r")};
    if (reader.file == NULL) {
        if (rank == 0)
            fprintf(stderr, "cg: %s: %s\n", path, strerror(errno));
        return NULL;
    }
    ftckpt_defer(close_file, reader.file);

    double size[3];
    if (read_banner(&reader) && read_size(&reader, size)) {
        struct matrix *a = matrix_new(comm, (int)size[0]);
        if (read_entries(&reader, a, (long long)size[2]))
            return a;
    }
    if (rank == 0)
        fprintf(stderr, "cg: %s:%ld: %s\n", path, reader.number, reader.error);
    return NULL;
}
