/* Tells a busy wait from work, by the library in which a running thread is caught. */
#ifndef SIDECAR_UTIL_SPINNING_H
#define SIDECAR_UTIL_SPINNING_H

#include "common/status.h"
#include "sidecar/util/procfs.h"

/* Stops and continues the process a few times. Only for one whose MPI calls cannot be seen. */
bool process_spins_in_mpi(pid_t pid);

/* Interrupts the thread once. False for a process's first. */
bool thread_spins_in_openmp(const struct thread_usage *thread, struct status_sample *sample);

#endif
