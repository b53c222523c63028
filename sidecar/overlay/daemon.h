/* One daemon of a tree, the root's included: its peers, the places that it hosts, its clients. */
#ifndef SIDECAR_OVERLAY_DAEMON_H
#define SIDECAR_OVERLAY_DAEMON_H

#include "diag/json.h"
#include "sidecar/bus/net.h"
#include "sidecar/bus/wire.h"
#include "sidecar/daemon/module.h"

#include <glib.h>

#define BOOT_FORMAT 1

/* Not valid host names, so that no node has them. */
#define ROOT_NAME "/root"
#define STANDBY_NAME "/standby"

static inline bool is_root_name(const char *name)
{
    return *name == '/';
}

enum {
    HEARTBEATS_IN_TIMEOUT = 5,
    HEARTBEATS_TO_SUSPECT = 2,
};

enum network {
    NETWORK_MAIN,
    NETWORK_SERVICE,
    NETWORKS,
};

struct peer;

struct daemon_setup {
    struct event_base *base;
    struct net *net; /* to share with other daemons of this process; NULL makes one */
    const struct module_type *const *modules;

    /* The daemon has ended. Free it from outside the event loop. */
    void (*on_end)(void *argument);
    /* For a root: gets the control messages named "root.*". */
    void (*on_control)(void *argument, struct peer *peer, const struct hop *hop,
                       const struct message *message);
    void *argument;
};

struct daemon_counters {
    uint64_t frames;    /* received from other daemons */
    uint64_t malformed; /* or oversized, from a daemon or a client */
    uint64_t stray;     /* from a daemon that has been replaced, or is not expected here */
    uint64_t repeated, folded, overflowed;
};

struct daemon {
    struct daemon_setup setup;
    json_t *boot;
    const char *name, *host, *directory; /* point into `boot` */
    uint64_t incarnation;
    double node_timeout, heartbeat;

    struct net *net;
    struct listener *listener;
    char *contact;
    unsigned network_count;

    GHashTable *peers; /* by name */
    struct peer *self, *root;
    struct peer *twin; /* the root that `root` is not, in a standing tree with a standby */
    bool standing, orphaned;
    GHashTable *places; /* by path */
    struct place *home; /* the node's or the root's; NULL until the first assignment */
    GHashTable *direct; /* channels, by the peer's name */
    struct clients *clients;
    struct lease *lease;
    json_int_t version; /* of the assignment */

    struct event *tick, *loopback, *confirm;
    double confirm_by;
    GQueue own_frames;
    unsigned ticks;
    double clock, clock_read;
    struct daemon_counters counters;
};

/* `boot` is what the root writes to a daemon's standard input. */
struct daemon *daemon_start(const struct daemon_setup *setup, const json_t *boot,
                            struct problem *problem);
void daemon_free(struct daemon *daemon);

/*
 * Seconds for judging silence. They pass only while the daemon itself runs, so that one that was
 * stopped or starved does not blame the others.
 */
double daemon_now(struct daemon *daemon);

/* A control message for whichever root is acting. Takes over `body`. */
void daemon_tell_root(struct daemon *daemon, const char *type, json_t *body);

/* Takes over a frame that the daemon sends to itself. */
void daemon_loop_back(struct daemon *daemon, void *frame);

/* Makes its places and peers what the root's plan says. */
int daemon_assign(struct daemon *daemon, const json_t *assignment, struct problem *problem);

/* Whether all that it has sent has arrived, or has nobody left to take it. */
bool daemon_is_drained(const struct daemon *daemon);

static inline bool daemon_takes_guests(const struct daemon *daemon)
{
    return daemon->standing && !is_root_name(daemon->name);
}

#endif
