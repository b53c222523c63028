/* The daemon's side of its local socket: sidecars and commands, and the watch kept on them. */
#ifndef SIDECAR_OVERLAY_CLIENTS_H
#define SIDECAR_OVERLAY_CLIENTS_H

#include "sidecar/overlay/daemon.h"

/* Makes this the node's only daemon of its tree. Nothing listens yet. */
struct clients *clients_new(struct daemon *daemon, struct problem *problem);
void clients_free(struct clients *clients);

/* Also puts the socket back if something has removed it. */
int clients_listen(struct clients *clients, struct problem *problem);

/* To those that subscribed to it; to one. */
void clients_offer(struct clients *clients, const struct message *message);
void clients_tell(struct clients *clients, uint32_t id, const struct message *message);

/* Acknowledges what has got where it ends. */
void clients_settle(struct clients *clients);

/* Each heartbeat. */
void clients_tick(struct clients *clients);

bool clients_are_flushed(const struct clients *clients);

#endif
