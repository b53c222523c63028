/* The end of a session. */
#ifndef LIBFTCKPT_CHECKPOINT_CONCLUSION_H
#define LIBFTCKPT_CHECKPOINT_CONCLUSION_H

#include "libftckpt/checkpoint/session.h"

/* Collective over the team. `status` becomes the largest of any rank, or an error of one. */
int conclusion_agree(struct session *session, int *status);

/* Removes the stores of a job that has finished without ftrun. */
void conclusion_erase(struct session *session, int status);

#endif
