/* A program that runs in a process group of its own, for a limited time. */
#ifndef SIDECAR_UTIL_SUBPROCESS_H
#define SIDECAR_UTIL_SUBPROCESS_H

#include "common/problem.h"

#include <stdbool.h>

struct event_base;
struct script;

enum {
    SCRIPT_OUTPUT_LIMIT = 8 << 20 /* further writes fail */
};

enum {
    SCRIPT_LATE = -1,  /* it was killed at its time limit */
    SCRIPT_KILLED = -2 /* by something else */
};

struct script_order {
    char **command;
    char **environment; /* NULL for ours */
    const char *input;  /* may be NULL */
    bool drops_errors;  /* else both streams are its output */
    double timeout;
    /* Gets the exit status and the output. The script is gone by then. */
    void (*done)(void *argument, int status, const char *output);
    void *argument;
};

/* It is watched from the event loop; with `base` NULL, only by script_finish. */
struct script *script_start(struct event_base *base, const struct script_order *order,
                            struct problem *problem);

/* Blocks until it is done or late. */
void script_finish(struct script *script);

/* Kills it, without a call to `done`. Accepts NULL. */
void script_cancel(struct script *script);

#endif
