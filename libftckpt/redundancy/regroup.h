/* The groups for the ranks as they are placed now, and the parity that those groups lack. */
#ifndef LIBFTCKPT_REDUNDANCY_REGROUP_H
#define LIBFTCKPT_REDUNDANCY_REGROUP_H

#include "libftckpt/core/session.h"

/*
 * Local, with the same result on all ranks. Fills session.guards and says what is protected.
 * `recovering` tells a job that has lost hosts from one that never fitted them.
 */
int regroup(bool recovering, struct problem *problem);

/* Collective. Encodes what parity of the generation is missing, and then drops that of old groups.
 */
int regroup_encode(const struct extent_header *generation, struct problem *problem);

#endif
