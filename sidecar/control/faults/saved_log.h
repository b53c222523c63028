/* A log of any length, read a line at a time. */
#ifndef SIDECAR_CONTROL_FAULTS_SAVED_LOG_H
#define SIDECAR_CONTROL_FAULTS_SAVED_LOG_H

#include "common/problem.h"

typedef void (*saved_line_f)(const char *line, long number, void *context);

/* "-" is the standard input. Of a very long line only the start is given. */
int saved_log_read(const char *path, saved_line_f each, void *context, struct problem *problem);

#endif
