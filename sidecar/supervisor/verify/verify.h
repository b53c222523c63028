/* ftrun --verify: finds state that a program forgot to protect, and tries an in-job repair. */
#ifndef SIDECAR_SUPERVISOR_VERIFY_VERIFY_H
#define SIDECAR_SUPERVISOR_VERIFY_VERIFY_H

#include "sidecar/supervisor/options.h"

/* Returns the exit status: 0 if a recovery changes no checkpoint, 1 if it does. */
int verify_run(struct options *options);

#endif
