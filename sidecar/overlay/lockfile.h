/* A daemon's files in the tree's directory: the lock that makes it the only one, and its socket. */
#ifndef SIDECAR_OVERLAY_LOCKFILE_H
#define SIDECAR_OVERLAY_LOCKFILE_H

#include "sidecar/overlay/daemon.h"

/* Kills the daemon that this one was started to replace, if that still holds the lock. */
struct lockfile *lockfile_take(const struct daemon *daemon, struct problem *problem);

/* Removes the files, and the directory once it is empty. */
void lockfile_release(struct lockfile *lockfile);

/* Removes what killed roots have left among the trees in `base`. */
void lockfile_sweep(const char *base);

/* The process that is that daemon on this host; 0 if there is none. */
pid_t lockfile_owner(const char *directory, const char *name);

/* Keeps this process the owner between two daemons. Returns a descriptor, or -1. */
int lockfile_reserve(const char *directory, const char *name);
void lockfile_end_reservation(const char *directory, const char *name, int fd);

int lockfile_listen(struct lockfile *lockfile, struct problem *problem);
bool lockfile_is_intact(const struct lockfile *lockfile);

#endif
