/* Which process a sidecar reports on, and what each exit means for the job. */
#ifndef SIDECAR_SUPERVISOR_REPORTS_H
#define SIDECAR_SUPERVISOR_REPORTS_H

#include "sidecar/daemon/module.h"

struct job;
struct rank_process;

/* The module's state is the job. */
void reports_subscribe(struct module *module);

/* The process that `host` reports on; NULL unless it belongs to the current launch. */
struct rank_process *reports_find_process(struct job *job, const char *host, int launch_number,
                                          int index);

/* "rank 3 on n2", or "a spare on n2", for g_free(). */
char *reports_name_process(const struct job *job, const struct rank_process *process);

#endif
