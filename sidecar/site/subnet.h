#ifndef SIDECAR_SITE_SUBNET_H
#define SIDECAR_SITE_SUBNET_H

#include "sidecar/site/hosts.h"

/* --service-net as an interface or a subnet, for g_free(). NULL if there is none or it is unknown.
 */
char *subnet_for_mpi(const char *service_net, const struct hosts *hosts);

#endif
