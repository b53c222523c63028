/* The agents, such as ssh, through which this server starts others for ftrun. */
#ifndef SIDECAR_PMIX_SERVER_LOGINS_H
#define SIDECAR_PMIX_SERVER_LOGINS_H

#include "sidecar/pmix/port.h"

struct logins;

/* It is never freed: the agents outlive this server, since the servers behind them do. */
struct logins *logins_new(struct event_base *base, struct sender *root);

void logins_take_order(struct logins *logins, const struct message *message);

#endif
