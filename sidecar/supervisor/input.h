/*
 * The application's standard input. mpirun runs in a session of its own, so that Ctrl-C
 * reaches ftrun alone; it then cannot read a terminal, and ftrun reads it for it.
 */
#ifndef SIDECAR_SUPERVISOR_INPUT_H
#define SIDECAR_SUPERVISOR_INPUT_H

struct event_base;
struct input;

struct input *input_open(struct event_base *base);

void input_close(struct input *input);

/* To become the standard input of each launch. */
int input_descriptor(const struct input *input);

#endif
