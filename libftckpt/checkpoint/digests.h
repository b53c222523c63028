/* For ftrun --verify: a checksum of each region of each checkpoint, in LAUNCH_ENV_DIGESTS. */
#ifndef LIBFTCKPT_CHECKPOINT_DIGESTS_H
#define LIBFTCKPT_CHECKPOINT_DIGESTS_H

#include "libftckpt/checkpoint/session.h"
#include "libftckpt/store/image.h"

/* Does nothing unless that variable is set. */
void digests_append(const struct session *session, const struct image *image, int rank,
                    int64_t step);

#endif
