/*
 * How a sidecar or a command talks to the daemon on its host, over an owner-only socket. It has no
 * thread and no event loop, and needs Jansson only. Link with sidecar/bus/libclient.la.
 *
 * A client outlives its daemon: it connects again, repeats its greeting and sends again what was
 * not acknowledged. The tree delivers each message once.
 */
#ifndef SIDECAR_BUS_CLIENT_H
#define SIDECAR_BUS_CLIENT_H

#include "common/problem.h"
#include "sidecar/bus/message.h"

#include <limits.h>
#include <poll.h>

/* Holds a directory for each running tree of this user: $FTCKPT_RUN_DIR or /tmp/ftckpt-UID. */
char *client_base_directory(char path[PATH_MAX]);

enum client_target {
    CLIENT_TO_NODE,   /* the node daemon of this host */
    CLIENT_TO_ROOT,   /* on the root's host only */
    CLIENT_TO_SOCKET, /* `directory` is the socket itself */
};

struct client;

/*
 * `directory` is tree_directory(). The client gets a copy of each message at that daemon whose type
 * has one of `prefixes` (NULL-ended, or NULL), all that is sent to it alone, and "tree.end".
 * Modules see `greeting` (taken over; may be NULL) in "client.joined", after every connect.
 * With no daemon there yet, this still succeeds: see client_connected.
 */
struct client *client_open(const char *directory, enum client_target target,
                           const char *const *prefixes, json_t *greeting, struct problem *problem);
void client_close(struct client *client);

/*
 * Takes over the message, and never blocks. With `to` NULL it is a report: the daemon's modules
 * see it, and it rises until one handles it. Fails only when too much is unacknowledged.
 */
int client_send(struct client *client, const char *to, struct message *message);

/* The next message, to be unreferenced; NULL after `seconds`, which may be 0. */
struct message *client_receive(struct client *client, double seconds);

/* Waits until all that was sent has arrived where it ends. Messages that come meanwhile are kept.
 */
int client_flush(struct client *client, double seconds);

/* Sends, and waits for the first module_reply. A reply with "error" in its body is a failure. */
struct message *client_request(struct client *client, const char *to, struct message *request,
                               double seconds, struct problem *problem);

/*
 * For a poll loop of the caller's. Ask for both before each poll, and afterwards call
 * client_receive(client, 0) until it gives NULL. The descriptor is -1 while there is no daemon.
 */
struct pollfd client_pollfd(const struct client *client);
int client_poll_timeout(const struct client *client); /* milliseconds, or -1 */

bool client_connected(const struct client *client);

/* Seconds since the daemon was last heard. A live one speaks every heartbeat. */
double client_silence(const struct client *client);

#endif
