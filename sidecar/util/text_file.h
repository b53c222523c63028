/* Files that users wrote, as editors really save them. */
#ifndef SIDECAR_UTIL_TEXT_FILE_H
#define SIDECAR_UTIL_TEXT_FILE_H

#include "diag/text.h"

#include <jansson.h>

enum {
    TEXT_FILE_LIMIT = 64 << 20
};

/*
 * A whole file or pipe as UTF-8 with "\n" line ends, for g_free(). It may have a byte order mark
 * (UTF-8 or UTF-16), and CRLF or CR line ends; no-break spaces become spaces. Bytes that are not
 * UTF-8 become U+FFFD. A binary file, or one over TEXT_FILE_LIMIT bytes, is refused.
 */
char *text_read_file(const char *path, struct problem *problem);

/* The same for a JSON file. NULL if it is refused, or is not JSON. */
json_t *text_read_json(const char *path);

/* text_parse_lines on the text of a file. */
int text_each_line(const char *path, text_line_f each, void *context, struct problem *problem);

#endif
