/* Local sockets, and the private directory that holds those of one tree on one host. */
#ifndef SIDECAR_BUS_LOCAL_H
#define SIDECAR_BUS_LOCAL_H

#include "common/problem.h"

#define LOCAL_ROOT_SOCKET "root"
#define LOCAL_NODE_PREFIX "node-" /* then the node's name in the tree */
#define LOCAL_HOST_PREFIX "host-" /* then the kernel's host name: a link to the node's socket */

/* Makes the directory and its parent. Refuses one that another user owns or could change. */
int local_prepare_directory(const char *directory, struct problem *problem);

/* Both give a non-blocking descriptor, and take paths longer than a socket address holds. */
int local_listen(const char *path, unsigned mode, struct problem *problem);
int local_connect(const char *path);

#endif
