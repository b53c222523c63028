/* The end of a session. */
#ifndef LIBFTCKPT_CHECKPOINT_FINISH_H
#define LIBFTCKPT_CHECKPOINT_FINISH_H

#include "libftckpt/checkpoint/session.h"

/* Collective over the workers and parity ranks. `status` becomes the largest of any rank, or an
 * error of one. */
int finish_agree(struct session *session, int *status);

/* Removes the stores of a job that has finished without ftrun. */
void finish_erase(struct session *session, int status);

#endif
