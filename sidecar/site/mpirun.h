/* The command line and environment of one launch, for the MPI that ftckpt was built with. */
#ifndef SIDECAR_SITE_MPIRUN_H
#define SIDECAR_SITE_MPIRUN_H

#include "sidecar/site/mpirun_args.h"

struct mpirun_plan {
    const struct hosts *hosts;
    const struct placement *placement;
    const struct passed *passed;
    bool in_job;
    const char *service_net; /* to keep MPI off; may be NULL */
    const char *scratch;     /* a directory for this launch, under that name on every host */
    char *const *command;    /* of each process */
};

/* Whether MPI aborts with this status when a connection between two ranks breaks. */
bool mpirun_blames_connection(int status);

/* Writes the host file and adds to `environment`. Returns the arguments, for g_strfreev(). */
char **mpirun_prepare(const struct mpirun_plan *plan, char ***environment, struct problem *problem);

#endif
