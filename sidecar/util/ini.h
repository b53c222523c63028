/*
 * Settings files. GKeyFile will not do: it drops all but the last of a repeated key, needs a first
 * heading, and does not say which line is wrong.
 */
#ifndef SIDECAR_UTIL_INI_H
#define SIDECAR_UTIL_INI_H

#include "common/problem.h"

/* Both return -1 with a sentence in `problem` to stop the reading, and may change their text. */
struct ini_reader {
    int (*section)(char *heading, void *context, struct problem *problem); /* NULL ignores them */
    int (*setting)(char *key, char *value, void *context, struct problem *problem);
    void *context;
};

/* Lines are those of text_each_line: "[HEADING]", "KEY = VALUE", "KEY: VALUE" or "; comment". */
int ini_read(const char *path, struct ini_reader reader, struct problem *problem);

/* Takes off, in place, one pair of quotes that encloses the whole value. */
char *ini_unquote(char *value);

#endif
