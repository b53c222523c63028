/*
 * Numbered, acknowledged delivery between a vertex and its neighbour in the tree, or between two
 * daemons. The far vertex may have several replicas: each gets every message, and the receivers
 * beyond them drop the repeats. So nothing waits for a failover.
 */
#ifndef SIDECAR_OVERLAY_CHANNEL_H
#define SIDECAR_OVERLAY_CHANNEL_H

#include "sidecar/overlay/daemon.h"

enum {
    CHANNEL_MAX_MESSAGES = 16384,
    CHANNEL_MAX_BYTES = 64 << 20,
};

/* Where a channel leads, and so where what arrives on it comes from. */
enum direction {
    DIRECTION_PARENT,
    DIRECTION_CHILD,
    DIRECTION_DIRECT,
};

struct channel;
struct channel *channel_new(struct vertex *vertex, enum direction direction, const char *far);
void channel_free(void *argument);

/* The daemon's own channel to a peer, made if it is new. */
struct channel *channel_direct(struct daemon *daemon, const char *name);

const char *channel_far(const struct channel *channel);
void channel_set_replicas(struct channel *channel, const json_t *names);

/* Keeps a reference. The limits are the caller's to ask about. */
void channel_push(struct channel *channel, const struct message *message);
bool channel_is_full(const struct channel *channel, size_t more_messages);
size_t channel_bytes(const struct channel *channel);
bool channel_is_drained(const struct channel *channel);

/* Drops what is queued, since the far end is dead. */
void channel_abandon(struct channel *channel);

/* The sequence of the last message pushed, and of the last that has got where it ends. */
uint64_t channel_last(const struct channel *channel);
uint64_t channel_settled(const struct channel *channel);

/* Acknowledges what arrived here and no longer waits on the vertex's own parent. */
void channel_settle_inboxes(struct channel *channel);

/* A HOP_DATA or HOP_ACK. Fails if the peer is not a replica. */
int channel_receive(struct channel *channel, struct peer *peer, const struct hop *hop,
                    struct message *message);

/* Sends again whatever the peer may have missed: everything, if it is a new daemon. */
void channels_resume(struct peer *peer, bool is_new);

#endif
