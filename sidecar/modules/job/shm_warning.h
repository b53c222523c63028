/* The ways in which a site's set-up can delete a store behind the job's back. */
#ifndef SIDECAR_MODULES_JOB_SHM_WARNING_H
#define SIDECAR_MODULES_JOB_SHM_WARNING_H

#include <stdbool.h>
#include <sys/types.h>

/*
 * What threatens the directory `store` of that user on the system under `root`, or NULL.
 * `outlives` says whether the store is meant to outlive the job.
 */
const char *shm_warning(const char *root, const char *store, uid_t user, bool outlives);

#endif
