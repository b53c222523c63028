/* Small real jobs that leave nothing behind. Any argument but `problem` may be NULL. */
#ifndef SIDECAR_CONTROL_NODES_TRIAL_H
#define SIDECAR_CONTROL_NODES_TRIAL_H

#include "common/problem.h"

/* Kills a rank of a job with a spare. Returns the rung that recovered it, for g_free(). */
char *trial_recovery(const char *store, struct problem *problem);

/* Starts the tree on these hosts, or the allocation's. Returns their names if all answered. */
char *trial_hosts(const char *host, const char *hostfile, const char *store,
                  struct problem *problem);

#endif
