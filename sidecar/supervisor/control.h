/*
 * Steering from outside: signals, and three requests to the root's socket. control.halt,
 * control.checkpoint and control.status are each answered with control.reply {job, command, state,
 * launch, workers, spares, spares_left, step, protection, faults, checkpoints, seconds, and
 * checkpoint: {step, age, seconds} if there is one}.
 */
#ifndef SIDECAR_SUPERVISOR_CONTROL_H
#define SIDECAR_SUPERVISOR_CONTROL_H

#include "sidecar/daemon/module.h"

#include <glib.h>

struct job;

/* What control.reply holds, but for the name. */
json_t *control_describe(const struct job *job);

/* The module's state is the job. */
void control_subscribe(struct module *module);

/* Returns the events, which end with the array. */
GPtrArray *control_catch_signals(struct job *job);

#endif
