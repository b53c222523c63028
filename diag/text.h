/* Text that users wrote: their files as editors really save them, and their words in our output. */
#ifndef DIAG_TEXT_H
#define DIAG_TEXT_H

#include "common/problem.h"

#include <glib.h>
#include <jansson.h>

enum {
    TEXT_FILE_LIMIT = 64 << 20,
    TEXT_LINE_LIMIT = 4 << 20,
};

/*
 * A whole file or pipe as UTF-8 with "\n" line ends, for g_free(). It may have a byte order mark
 * (UTF-8 or UTF-16), and CRLF or CR line ends; no-break spaces become spaces. Bytes that are not
 * UTF-8 become U+FFFD. A binary file, or one over TEXT_FILE_LIMIT bytes, is refused.
 */
char *text_read_file(const char *path, struct problem *problem);

/* The same for a JSON file. NULL if it is refused, or is not JSON. */
json_t *text_read_json(const char *path);

/* Returns -1 with a sentence in `problem` to stop the reading. It may change `line`. */
typedef int (*text_line_f)(char *line, int number, void *context, struct problem *problem);

/*
 * Calls `each` on every line that is not empty, once its outer white space and its comment are
 * gone. A comment starts at a "#" that begins a word. A problem is prefixed with "PATH:LINE: ".
 * A line over TEXT_LINE_LIMIT bytes is refused.
 */
int text_each_line(const char *path, text_line_f each, void *context, struct problem *problem);

/* Replaces, in place, control characters by spaces and bytes that are not UTF-8 by "?". */
char *text_make_printable(char *text);

/* An array of host names as "n[1-4,7]", for g_free(). */
char *text_fold_hosts(const GPtrArray *names);

/* The index of `word` among `choices`, in any letter case, or -1. */
int text_choice(const char *word, const char *const *choices, size_t count);

#endif
