/* Telling this computation's checkpoints from those that another one left under the same name. */
#ifndef LIBFTCKPT_CHECKPOINT_OWNERSHIP_H
#define LIBFTCKPT_CHECKPOINT_OWNERSHIP_H

#include "libftckpt/checkpoint/session.h"

/*
 * Collective over the workers and parity ranks, with the stores open. Sets session->identity.
 * Unless ftrun or an earlier session has named the computation, it is the one that wrote the newest
 * checkpoint, if that was this program in this directory. Another one is refused with
 * FTCKPT_ERR_SETTING.
 */
int ownership_establish(struct session *session, struct problem *problem);

/* Whether a stored file belongs to this computation. */
bool ownership_covers(const struct session *session, const struct extent_header *header);

#endif
