/* Runs a launcher to its end, with a deadline, and keeps what it printed. */
#ifndef BENCH_CHILD_H
#define BENCH_CHILD_H

#include "common/problem.h"

#include <glib.h>
#include <stdbool.h>

struct child {
    char **argv, **environment;
    double timeout;
    bool show_errors; /* pass its stderr on as well */

    /* Set by child_run. The caller frees the strings. */
    GString *out, *err;
    double started, seconds, seconds_to_output;
};

/*
 * -1 and a sentence, with the end of its stderr, unless it exits with 0. A first SIGINT or SIGTERM
 * lets it finish, so that it removes its store, and makes this and all later runs fail.
 */
int child_run(struct child *child, struct problem *problem);

#endif
