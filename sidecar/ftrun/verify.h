/* ftrun --verify: finds state that a program has forgotten to protect. */
#ifndef SIDECAR_FTRUN_VERIFY_H
#define SIDECAR_FTRUN_VERIFY_H

#include "sidecar/ftrun/options.h"

/* Returns the exit status: 0 if a recovery changes no checkpoint, 1 if it does. */
int verify_run(struct options *options);

#endif
