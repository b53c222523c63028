/* Making the parity that a checkpoint lacks, after a loss or a change of groups. */
#ifndef LIBFTCKPT_REDUNDANCY_REGROUP_H
#define LIBFTCKPT_REDUNDANCY_REGROUP_H

#include "libftckpt/redundancy/context.h"

/* Collective. Encodes what parity of the generation is missing, and then drops that of old groups.
 */
int regroup_encode(const struct redundancy *context, const struct extent_header *generation,
                   struct problem *problem);

#endif
