/*
 * Work that overlaps with the application's: on a thread where MPI allows one, and otherwise as a
 * coroutine that ftckpt_step resumes. The work is plain blocking code either way.
 */
#ifndef LIBFTCKPT_CHECKPOINT_BACKGROUND_H
#define LIBFTCKPT_CHECKPOINT_BACKGROUND_H

#include "libftckpt/comm/comm.h"

#include <pthread.h>

/* One at a time. The communicator is the work's alone until background_finish. */
void background_start(struct comm *comm, void (*work)(void *), void *context);

/* Lets the work run for about `seconds` if it has no thread. True once it is over, or if none. */
bool background_advance(double seconds);
void background_finish(void);

/* A thread that takes none of the application's signals. */
bool background_thread(pthread_t *thread, void *(*main)(void *), void *context);

#endif
