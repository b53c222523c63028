/* Follows the kernel's log from its present end: /dev/kmsg, a pipe, or a file that is rotated. */
#ifndef SIDECAR_MODULES_SENSORS_KERNEL_LOG_H
#define SIDECAR_MODULES_SENSORS_KERNEL_LOG_H

#include "common/problem.h"

#include <stdbool.h>
#include <stdint.h>

struct event_base;
struct kernel_log;

struct kernel_log_handlers {
    /* `forgeable`: any user can write to the file. */
    void (*on_line)(void *arg, const char *line, bool forgeable);
    /* The numbers of the kernel's records show that this many were overwritten unread. */
    void (*on_overrun)(void *arg, uint64_t lost);
    /* At the start and at each change. `reason` is NULL while the log can be read. */
    void (*on_status)(void *arg, const char *reason);
    void *arg;
};

/* A file that is not there yet is waited for if `patient`, and then read from its start. */
struct kernel_log *kernel_log_follow(struct event_base *base, const char *path, bool patient,
                                     struct kernel_log_handlers handlers);
void kernel_log_free(struct kernel_log *log);

/* The descriptor that following would use, or -1. */
int kernel_log_open(const char *path, struct problem *problem);

#endif
