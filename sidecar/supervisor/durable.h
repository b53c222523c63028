/* The last rung of the ladder. Without --durable, none of these does anything. */
#ifndef SIDECAR_SUPERVISOR_DURABLE_H
#define SIDECAR_SUPERVISOR_DURABLE_H

#include "common/generation.h"
#include "common/problem.h"

#include <jansson.h>

struct job;

struct durable {
    struct tier *tier;
    bool attached, staging;
    struct generation staged;

    /* After the stores were found useless. */
    struct generation ceiling; /* only older copies are worth a try; none for no limit */
    int insisted_launch;       /* the launch that `staged` was meant for */
    int insisted_faults;       /* how many faults there had been by then */
    struct problem loss;
};

/* Before the record is claimed: checks the job against its newest copy, and may adopt its record.
 */
int durable_open(struct job *job, struct problem *problem);
void durable_close(struct job *job);

/* Adds the node module's configuration. */
void durable_configure(const struct job *job, json_t *modules);

/* Once the tree is up: carries out --fresh. */
void durable_begin(struct job *job);

void durable_committed(struct job *job);

/* After a launch that could restore nothing: has the job go on if a copy is left to try. */
void durable_fall_back(struct job *job);

/* Once the ranks are placed: fills their stores if the next launch needs it. */
void durable_stage(struct job *job);

/* At the end: saves the newest checkpoint if the job can be resumed, else removes its copies. */
void durable_conclude(struct job *job, bool resumable);

#endif
