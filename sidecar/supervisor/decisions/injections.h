/* Keeps count of --inject, so that each fault fires once per job, whatever is relaunched. */
#ifndef SIDECAR_SUPERVISOR_DECISIONS_INJECTIONS_H
#define SIDECAR_SUPERVISOR_DECISIONS_INJECTIONS_H

#include "common/inject.h"

#include <glib.h>
#include <stdbool.h>

struct injections {
    struct injection all[INJECT_MAX];
    bool fired[INJECT_MAX];
    int count;
    int offered[INJECT_MAX]; /* to the current launch, as indexes into `all` */
    int offered_count;
};

/* `fired` has the specs that fired in earlier runs of the job. */
int injections_init(struct injections *injections, const char *list, int workers,
                    const GPtrArray *fired, struct problem *problem);

/* The list for a new launch, for g_free(). */
char *injections_offer(struct injections *injections);

/* Marks one of those offered. NULL if it had already fired. */
const struct injection *injections_fire(struct injections *injections, int offered);

#endif
