/* ftrun --verify: finds state that a program forgot to protect, and tries an in-job repair. */
#ifndef SIDECAR_FTRUN_VERIFY_H
#define SIDECAR_FTRUN_VERIFY_H

#include "sidecar/ftrun/options.h"

/* Returns the exit status: 0 if a recovery changes no checkpoint, 1 if it does. */
int verify_run(struct options *options);

#endif
