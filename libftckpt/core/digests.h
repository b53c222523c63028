/* For ftrun --verify: a checksum of each region of each checkpoint, in LAUNCH_ENV_DIGESTS. */
#ifndef LIBFTCKPT_CORE_DIGESTS_H
#define LIBFTCKPT_CORE_DIGESTS_H

#include "libftckpt/store/image.h"

/* Does nothing unless that variable is set. */
void digests_append(const struct image *image, int rank, int64_t step);

#endif
