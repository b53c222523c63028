/* The groups for the ranks as they are placed now. */
#ifndef LIBFTCKPT_CHECKPOINT_GROUPS_H
#define LIBFTCKPT_CHECKPOINT_GROUPS_H

#include "libftckpt/checkpoint/session.h"

/*
 * Local, with the same result on all ranks. Fills session->views and says what is protected.
 * `recovering` tells a job that has lost hosts from one that never fitted them.
 */
int groups_form(struct session *session, bool recovering, struct problem *problem);

#endif
