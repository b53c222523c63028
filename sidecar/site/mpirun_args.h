/* The options that ftrun passes on to mpirun, and what it must know of them itself. */
#ifndef SIDECAR_SITE_MPIRUN_ARGS_H
#define SIDECAR_SITE_MPIRUN_ARGS_H

#include "common/problem.h"
#include "sidecar/site/host_placement.h"

struct mpirun_args {
    GPtrArray *words;
    struct mapping mapping;
    bool maps_ranks; /* in a way that only mpirun understands: ftrun then picks just the hosts */
    bool binds_ranks;
    const char *agent; /* a replacement for ssh, or NULL */
};

/* Takes one option and its values from `words`, which must outlive `args`. Returns how many. */
int mpirun_args_take(struct mpirun_args *args, char **words, struct problem *problem);

/* The value that was given to the option of this name, or NULL. */
const char *mpirun_args_value(const struct mpirun_args *args, const char *name);

#endif
