#include "sidecar/bus/endpoint.h"

#include "common/clock.h"

#include <arpa/inet.h>
#include <errno.h>
#include <glib.h>
#include <ifaddrs.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <unistd.h>

char *endpoint_format(const struct sockaddr_in *endpoint, char text[ENDPOINT_TEXT_SIZE])
{
    char address[INET_ADDRSTRLEN];
    inet_ntop(AF_INET, &endpoint->sin_addr, address, sizeof address);
    snprintf(text, ENDPOINT_TEXT_SIZE, "%s:%hu", address, ntohs(endpoint->sin_port));
    return text;
}

/* ADDRESS, then `separator`, then a number up to `largest`. */
static bool parse_numbered(const char *text, char separator, struct in_addr *address,
                           guint64 largest, guint64 *number)
{
    g_autofree char *word = g_strndup(text, strcspn(text, " "));
    char *mark = strchr(word, separator);
    if (!mark)
        return false;
    *mark = '\0';
    return inet_pton(AF_INET, word, address) == 1 &&
           g_ascii_string_to_unsigned(mark + 1, 10, 0, largest, number, NULL);
}

bool endpoint_parse(const char *text, struct sockaddr_in *endpoint)
{
    struct in_addr address;
    guint64 port;
    if (!parse_numbered(text, ':', &address, UINT16_MAX, &port))
        return false;
    *endpoint = (struct sockaddr_in){AF_INET, htons((uint16_t)port), address, {0}};
    return true;
}

int endpoint_resolve(const char *host, struct sockaddr_in *endpoint, struct problem *problem)
{
    struct addrinfo wanted = {.ai_family = AF_INET, .ai_socktype = SOCK_STREAM}, *found;
    int error = getaddrinfo(host, NULL, &wanted, &found);
    if (error)
        return problem_set(problem, "no IPv4 address is known for %s: %s", host,
                           gai_strerror(error));
    memcpy(endpoint, found->ai_addr, sizeof *endpoint);
    freeaddrinfo(found);
    return 0;
}

int endpoint_facing(const struct sockaddr_in *remote, struct sockaddr_in *endpoint,
                    struct problem *problem)
{
    struct sockaddr_in target = *remote;
    target.sin_port = htons(9);
    socklen_t size = sizeof *endpoint;
    int fd = socket(AF_INET, SOCK_DGRAM | SOCK_CLOEXEC, 0), result = 0;
    if (fd < 0 || connect(fd, (struct sockaddr *)&target, sizeof target) < 0 ||
        getsockname(fd, (struct sockaddr *)endpoint, &size) < 0)
        result = problem_set(problem, "there is no route to %s: %s", inet_ntoa(remote->sin_addr),
                             strerror(errno));
    if (fd >= 0)
        close(fd);
    endpoint->sin_port = 0;
    return result;
}

static bool is_on(const struct ifaddrs *interface, const char *network)
{
    if (!interface->ifa_addr || interface->ifa_addr->sa_family != AF_INET)
        return false;
    struct in_addr subnet;
    guint64 bits;
    if (!parse_numbered(network, '/', &subnet, 32, &bits))
        return strcmp(interface->ifa_name, network) == 0;
    struct sockaddr_in own;
    memcpy(&own, interface->ifa_addr, sizeof own);
    return (uint64_t)ntohl(own.sin_addr.s_addr ^ subnet.s_addr) >> (32 - bits) == 0;
}

int endpoint_on_network(const char *network, const char *host, struct sockaddr_in *endpoint,
                        struct problem *problem)
{
    if (*network == '-' || *network == '.') {
        g_autofree char *name = g_strdup_printf("%.*s%s", (int)strcspn(host, "."), host, network);
        return endpoint_resolve(name, endpoint, problem);
    }
    struct ifaddrs *all;
    if (getifaddrs(&all) < 0)
        return problem_set(problem, "cannot list the network interfaces: %s", strerror(errno));
    const struct ifaddrs *interface = all;
    while (interface && !is_on(interface, network))
        interface = interface->ifa_next;
    bool found = interface != NULL;
    if (found)
        memcpy(endpoint, interface->ifa_addr, sizeof *endpoint);
    freeifaddrs(all);
    if (!found)
        return problem_set(problem,
                           "%s has no address on the service network \"%s\" (give a subnet such "
                           "as 10.1.0.0/16, an interface, or a host name suffix such as -svc)",
                           host, network);
    return 0;
}

static void close_probe(struct tcp_probe *probe)
{
    if (probe->active)
        close(probe->fd);
    probe->active = false;
}

static int open_probe(struct tcp_probe *probe, const struct sockaddr_in *endpoint)
{
    probe->fd = socket(AF_INET, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
    if (probe->fd < 0)
        return 0; /* our own trouble is no evidence about them */
    probe->active = true;
    probe->began = clock_now();
    /* Keep-alives make an open connection go on proving that the host is there. */
    int one = 1, three = 3;
    setsockopt(probe->fd, SOL_SOCKET, SO_KEEPALIVE, &one, sizeof one);
    setsockopt(probe->fd, IPPROTO_TCP, TCP_KEEPIDLE, &one, sizeof one);
    setsockopt(probe->fd, IPPROTO_TCP, TCP_KEEPINTVL, &one, sizeof one);
    setsockopt(probe->fd, IPPROTO_TCP, TCP_KEEPCNT, &three, sizeof three);
    return connect(probe->fd, (const struct sockaddr *)endpoint, sizeof *endpoint) < 0 ? errno
                                                                                       : EISCONN;
}

/* EISCONN while open, EINPROGRESS while unanswered, else why it ended. */
static int probe_state(const struct tcp_probe *probe)
{
    struct pollfd watched = {probe->fd, POLLOUT | POLLRDHUP, 0};
    if (poll(&watched, 1, 0) <= 0)
        return EINPROGRESS;
    if (watched.revents == POLLOUT)
        return EISCONN;
    int error = 0;
    socklen_t size = sizeof error;
    getsockopt(probe->fd, SOL_SOCKET, SO_ERROR, &error, &size);
    return error ? error : ECONNRESET;
}

enum tcp_probe_answer tcp_probe_poll(struct tcp_probe *probe, const struct sockaddr_in *endpoint,
                                     double patience)
{
    int state = probe->active ? probe_state(probe) : 0;
    bool closed = state == 0 || state == ECONNRESET || state == EPIPE;
    bool missed = !closed && state != EISCONN && state != ECONNREFUSED &&
                  (state != EINPROGRESS || clock_now() - probe->began >= patience);
    if (closed || missed) {
        probe->misses += missed;
        close_probe(probe);
        state = open_probe(probe, endpoint);
        if (state == EINPROGRESS)
            state = probe_state(probe);
        if (state == ENETUNREACH || state == EHOSTUNREACH) {
            probe->misses += !missed;
            close_probe(probe);
        }
    }
    if (state != EISCONN && state != ECONNREFUSED)
        return TCP_PROBE_UNANSWERED;
    probe->misses = 0;
    if (state == EISCONN)
        return TCP_PROBE_OPEN;
    close_probe(probe);
    return TCP_PROBE_REFUSED;
}

void tcp_probe_clear(struct tcp_probe *probe)
{
    close_probe(probe);
    probe->misses = 0;
}
