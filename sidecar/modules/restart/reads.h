/* Sees which of a program's restart files the processes on this host read. */
#ifndef SIDECAR_MODULES_RESTART_READS_H
#define SIDECAR_MODULES_RESTART_READS_H

#include "sidecar/messages/restart.h"

struct reads;

/* It blocks, and passes over missing files. NULL on failure. */
struct reads *reads_watch(char **lists[WATCH_LISTS]);
void reads_free(struct reads *reads);

/* Fills in what the report says of reads. `reads` may be NULL. */
void reads_report(struct reads *reads, struct restart_report *report);

#endif
