/*
 * All that a module needs. The tree is made of vertices: one for each node, one for the master of
 * each enclave, and the root. A daemon hosts its node's vertex and perhaps some masters. A module
 * is started once in each vertex of the levels that it names, so it keeps no globals.
 *
 * Everything runs on one thread, and a handler must not block. Calls that take a message take it
 * over; it is delivered from the event loop, never from inside the call.
 */
#ifndef SIDECAR_DAEMON_MODULE_H
#define SIDECAR_DAEMON_MODULE_H

#include "common/problem.h"
#include "sidecar/bus/message.h"

#define MODULE_ABI 1

enum level {
    LEVEL_NODE = 1,
    LEVEL_GROUP = 2,
    LEVEL_ROOT = 4,
};

struct module;
struct event_base;

/* A site's shared object exports one of these as `ftckpt_module`. */
struct module_type {
    unsigned abi; /* MODULE_ABI */
    const char *name;
    unsigned levels;
    /* Returns the state that the callbacks get, or NULL. With NULL and no problem set, the module
     * is simply not wanted here. */
    void *(*start)(struct module *module, struct problem *problem);
    void (*stop)(void *state); /* may be NULL. Subscriptions and timers end by themselves */
};

/* Every subscriber sees the message. A report then rises unless one of them has handled it. */
enum disposition {
    MESSAGE_PASS,
    MESSAGE_HANDLED,
};

typedef enum disposition (*module_handler_f)(void *state, const struct message *message);
void module_subscribe(struct module *module, const char *prefix, module_handler_f handler);

/* To the modules and clients of this vertex only. */
void module_publish(struct module *module, struct message *message);

/*
 * To this vertex, the sender's own subscriptions included, then upward until handled: once each, in
 * order, through any failover. A storm of one "fault." type and body "component" is folded: the
 * last one arrives, with a `count`. Fails only when the bounded queue is full.
 */
int module_report(struct module *module, struct message *message);

/* To an address (see message.h): once each, in order, unless the node there is dead. */
int module_send(struct module *module, const char *to, struct message *message);

/* To whoever sent `request`, client or vertex. To answer later, keep it with message_ref. */
int module_reply(struct module *module, const struct message *request, struct message *reply);

/* To one client of this vertex, by message->client. Dropped if it has gone. */
void module_tell_client(struct module *module, uint32_t client, struct message *message);

/* Bytes sent to "@host" and not yet acknowledged. Sending fails above 64 MiB. "tree.drained"
 * {host} is published each time that an acknowledgement leaves less than 8 MiB of a bulk transfer.
 */
size_t module_backlog(const struct module *module, const char *host);

/* Made stopped. With `repeat` 0 it fires once for each module_timer_start. */
struct module_timer;
struct module_timer *module_timer_new(struct module *module, void (*fire)(void *state));
void module_timer_start(struct module_timer *timer, double after, double repeat);
void module_timer_stop(struct module_timer *timer);

/* For descriptors and the like. The module frees its own events in `stop`. */
struct event_base *module_event_base(const struct module *module);

enum level module_level(const struct module *module);
const char *module_path(const struct module *module);
const char *module_host(const struct module *module);

/* The tree's private directory on this host. It outlasts a restart of the daemon. */
const char *module_directory(const struct module *module);

/* The names of the vertices just below, as an array. */
const json_t *module_children(const struct module *module);

/* The member of tree_options.config with the module's name; NULL if there is none. */
const json_t *module_config(const struct module *module);

/* The policy of this vertex's enclave, laid over those above it. "tree.policy" tells of changes. */
const json_t *module_policy(const struct module *module);

/* What tree_add_module was given; else NULL. */
void *module_argument(const struct module *module);

/*
 * A master's replica runs the same modules on the same reports, but what they send is held back
 * until it takes over. Only a module that acts on the outside world needs to ask.
 */
bool module_is_acting(const struct module *module);

/* A line for the user: it reaches the root as the report "tree.notice" {text}. */
void module_notice(struct module *module, const char *format, ...)
    __attribute__((format(printf, 2, 3)));

/*
 * Published by the daemon:
 *   client.joined {pid, greeting}   message->client names it. Again after a daemon's restart
 *   client.left {pid}               its socket closed
 *   client.silent {pid}             no answer for the node timeout; client.heard {pid} ends that
 *   guest.joined {greeting}         a job or another user, at a standing tree's node. It can ask
 *                                   nothing, and hears only module_tell_client; guest.left follows
 *   tree.resync                     a master above is new and knows nothing: report state again
 *   tree.end {reason}               the daemon is about to exit, so end the ranks. "stopped": by
 *                                   the root; "orphaned": the root is dead; "fenced": this node was
 *                                   given up; "isolated": nobody answers, so it will have been
 *
 * At the root only:
 *   tree.verdict {host, path, verdict, was, reason, closed}   a node's liveness has changed
 *   tree.joined {host, path, restarted}                       a daemon is up, with no state
 */

#endif
