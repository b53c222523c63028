/* Evidence on a rank that makes no progress: is it the one that hangs, or does it wait for one? */
#ifndef SIDECAR_RANK_ACTIVITY_H
#define SIDECAR_RANK_ACTIVITY_H

#include "sidecar/job/protocol.h"

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The state letter of /proc/PID/stat; 'X' for a process that is gone. */
char process_state(pid_t pid);

/* The bytes that it has read and written so far. */
uint64_t process_traffic(pid_t pid);

/*
 * Watches the process for a fraction of a second. One that runs is stopped and continued a few
 * times, to see where it is.
 */
enum activity activity_examine(pid_t pid);

#endif
