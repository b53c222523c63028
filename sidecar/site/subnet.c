#include "sidecar/site/subnet.h"

#include <arpa/inet.h>
#include <ifaddrs.h>
#include <net/if.h>
#include <netdb.h>

static in_addr_t address_of(const struct sockaddr *address)
{
    return ((const struct sockaddr_in *)(const void *)address)->sin_addr.s_addr;
}

/* That of the local interface through which `address` is reached directly. */
static char *subnet_around(in_addr_t address)
{
    struct ifaddrs *interfaces;
    char *subnet = NULL;
    if (getifaddrs(&interfaces) < 0)
        return NULL;
    for (const struct ifaddrs *each = interfaces; each && !subnet; each = each->ifa_next) {
        if (!each->ifa_addr || each->ifa_addr->sa_family != AF_INET)
            continue;
        in_addr_t mask = address_of(each->ifa_netmask);
        if ((address_of(each->ifa_addr) & mask) == (address & mask))
            subnet = g_strdup_printf("%s/%d", inet_ntoa((struct in_addr){address & mask}),
                                     __builtin_popcount(mask));
    }
    freeifaddrs(interfaces);
    return subnet;
}

char *subnet_for_mpi(const char *service_net, const struct hosts *hosts)
{
    if (!service_net || strchr(service_net, '/') || if_nametoindex(service_net))
        return g_strdup(service_net);
    g_autofree char *name = g_strconcat(hosts_at(hosts, 0)->name, service_net, NULL);
    struct addrinfo *found;
    if (getaddrinfo(name, NULL, &(struct addrinfo){.ai_family = AF_INET}, &found) != 0)
        return NULL;
    char *subnet = subnet_around(address_of(found->ai_addr));
    freeaddrinfo(found);
    return subnet;
}
