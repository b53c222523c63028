/* The options that ftrun passes on to mpirun, and what it must know of them itself. */
#ifndef SIDECAR_SITE_MPIRUN_ARGS_H
#define SIDECAR_SITE_MPIRUN_ARGS_H

#include "common/problem.h"
#include "sidecar/site/host_placement.h"

struct passed {
    GPtrArray *words;
    struct mapping mapping;
    bool maps_ranks; /* in a way that only mpirun understands: ftrun then picks just the hosts */
    bool binds_ranks;
    const char *agent; /* a replacement for ssh, or NULL */
};

/* Takes one option and its values from `words`, which must outlive `passed`. Returns how many. */
int passed_take(struct passed *passed, char **words, struct problem *problem);

/* The value that was given to the option of this name, or NULL. */
const char *passed_value(const struct passed *passed, const char *name);

#endif
