/* The job's dashboard, and the snapshot that `ftctl report` reads once the job has ended. */
#ifndef SIDECAR_SUPERVISOR_DASHBOARD_H
#define SIDECAR_SUPERVISOR_DASHBOARD_H

#include "common/problem.h"

struct job;

/* After advice_open. */
int display_open(struct job *job, struct problem *problem);
void display_save(struct job *job);
void display_close(struct job *job);

#endif
