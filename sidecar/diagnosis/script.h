/* A program that runs beside the event loop, in a process group of its own, for a limited time. */
#ifndef SIDECAR_DIAGNOSIS_SCRIPT_H
#define SIDECAR_DIAGNOSIS_SCRIPT_H

#include "common/problem.h"

struct event_base;
struct script;

enum {
    SCRIPT_LATE = -1,  /* it was killed at its time limit */
    SCRIPT_KILLED = -2 /* by something else */
};

struct script_order {
    char **command;
    char **environment; /* NULL for ours */
    const char *input;  /* may be NULL */
    double timeout;
    /* Gets the exit status and the start of both output streams. The script is gone by then. */
    void (*done)(void *argument, int status, const char *output);
    void *argument;
};

struct script *script_start(struct event_base *base, const struct script_order *order,
                            struct problem *problem);

/* Blocks until it is done or late. */
void script_finish(struct script *script);

/* Kills it, without a call to `done`. Accepts NULL. */
void script_cancel(struct script *script);

#endif
