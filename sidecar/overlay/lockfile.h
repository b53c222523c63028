/* A daemon's files in the tree's directory: the lock that makes it the only one, and its socket. */
#ifndef SIDECAR_OVERLAY_LOCKFILE_H
#define SIDECAR_OVERLAY_LOCKFILE_H

#include "sidecar/overlay/daemon.h"

/* Kills the daemon that this one was started to replace, if that still holds the lock. */
struct claim *claim_take(const struct daemon *daemon, struct problem *problem);

/* Removes the files, and the directory once it is empty. */
void claim_release(struct claim *claim);

/* Removes what killed roots have left among the trees in `base`. */
void claim_sweep(const char *base);

/* The process that is that daemon on this host; 0 if there is none. */
pid_t claim_holder(const char *directory, const char *name);

int claim_listen(struct claim *claim, struct problem *problem);
bool claim_is_intact(const struct claim *claim);

#endif
