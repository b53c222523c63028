/* Text that users wrote: its lines, and their words in our output. */
#ifndef DIAG_TEXT_H
#define DIAG_TEXT_H

#include "common/problem.h"

#include <glib.h>

enum {
    TEXT_LINE_LIMIT = 4 << 20,
};

/* UTF-8, with a newline at the end of each line. A parser may change it. */
struct named_text {
    const char *path; /* where it came from, for messages */
    char *text;
};

/* Returns -1 with a sentence in `problem` to stop the reading. It may change `line`. */
typedef int (*text_line_f)(char *line, int number, void *context, struct problem *problem);

/*
 * Calls `each` on every line that is not empty, once its outer white space and its comment are
 * gone. A comment starts at a "#" that begins a word. A problem is prefixed with "PATH:LINE: ".
 * A line over TEXT_LINE_LIMIT bytes is refused.
 */
int text_parse_lines(struct named_text source, text_line_f each, void *context,
                     struct problem *problem);

/* Replaces, in place, control characters by spaces and bytes that are not UTF-8 by "?". */
char *text_make_printable(char *text);

/* An array of host names as "n[1-4,7]", for g_free(). */
char *text_fold_hosts(const GPtrArray *names);

/* The index of `word` among `choices`, in any letter case, or -1. */
int text_choice(const char *word, const char *const *choices, size_t count);

#endif
