/* IPv4 endpoints: finding this host's, writing them down, and probing another's. */
#ifndef SIDECAR_BUS_ENDPOINT_H
#define SIDECAR_BUS_ENDPOINT_H

#include "common/problem.h"

#include <netinet/in.h>
#include <stdbool.h>

enum {
    ENDPOINT_TEXT_SIZE = INET_ADDRSTRLEN + 6
};

/* As "10.0.0.1:4000". Parsing stops at a space. */
char *endpoint_format(const struct sockaddr_in *endpoint, char text[ENDPOINT_TEXT_SIZE]);
bool endpoint_parse(const char *text, struct sockaddr_in *endpoint);

/* The next three give port 0. */
int endpoint_resolve(const char *host, struct sockaddr_in *endpoint, struct problem *problem);

/* The address from which this host reaches `remote`. Nothing is sent. */
int endpoint_facing(const struct sockaddr_in *remote, struct sockaddr_in *endpoint,
                    struct problem *problem);

/* The address of this host, known as `host`, on a subnet, an interface or a host name suffix. */
int endpoint_on_network(const char *network, const char *host, struct sockaddr_in *endpoint,
                        struct problem *problem);

/* What the kernel at an endpoint says, which it does however busy its processes are. */
enum tcp_probe_answer {
    TCP_PROBE_UNANSWERED,
    TCP_PROBE_REFUSED, /* the host is up and the process is gone */
    TCP_PROBE_OPEN,    /* the process is there, though perhaps stopped */
};

/* All zero is one not yet made. */
struct tcp_probe {
    bool active;
    int fd;
    double began;
    unsigned misses; /* probes in a row that nothing answered */
};

/* The answer so far; never waits. Retries after a refusal, or `patience` seconds of silence. */
enum tcp_probe_answer tcp_probe_poll(struct tcp_probe *probe, const struct sockaddr_in *endpoint,
                                     double patience);
void tcp_probe_clear(struct tcp_probe *probe);

#endif
