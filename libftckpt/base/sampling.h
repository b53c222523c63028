/* Tells the sidecar where a thread is, for hosts on which it may not look by ptrace. */
#ifndef LIBFTCKPT_BASE_SAMPLING_H
#define LIBFTCKPT_BASE_SAMPLING_H

#include "common/status.h"

/* Takes STATUS_SAMPLE_SIGNAL, unless the program has. */
void sampling_offer(struct status_sample *sample);

#endif
