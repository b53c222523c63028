/* Encrypted, authenticated one-way links between daemons. All use of ZeroMQ is behind this. */
#ifndef SIDECAR_BUS_NET_H
#define SIDECAR_BUS_NET_H

#include "common/problem.h"
#include "sidecar/bus/endpoint.h"

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

enum {
    NET_KEY_SIZE = 41 /* Z85, with its NUL */
};

int net_make_secret(char secret[NET_KEY_SIZE], struct problem *problem);
int net_public_key(const char *secret, char public_key[NET_KEY_SIZE], struct problem *problem);

struct event_base;
struct net;

/* The daemons of a tree share one key, and its public half is all that their allow-list holds. */
struct net *net_new(struct event_base *base, const char *secret, size_t max_links,
                    struct problem *problem);

/* After its listeners and links. */
void net_free(struct net *net);

/* The frame lives until the callback returns. */
typedef void (*listener_frame_f)(void *argument, const void *frame, size_t size);

struct listener;
struct listener *listener_new(struct net *net, listener_frame_f on_frame, void *argument,
                              struct problem *problem);
void listener_free(struct listener *listener);

/* With port 0 it picks one, and fills it in. */
int listener_bind(struct listener *listener, struct sockaddr_in *endpoint, struct problem *problem);

/* How many connections have failed to prove an allowed key. */
uint64_t listener_refusals(const struct listener *listener);

/* Called from the event loop when the link comes up or goes down. It may free the link. */
typedef void (*link_change_f)(void *argument, bool up);

/* Connects for as long as it lives. It goes down after `patience` seconds with no TCP progress. */
struct link;
struct link *link_new(struct net *net, const struct sockaddr_in *endpoint, double patience,
                      link_change_f on_change, void *argument);
void link_free(struct link *link);

bool link_is_up(const struct link *link);

/* Takes over a malloc'ed frame. Fails if the link is down; a frame is lost if it goes down. */
int link_send(struct link *link, void *frame, size_t size);

#endif
