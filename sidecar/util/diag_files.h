/* Finds and reads the shipped files and a site's, for the parsers of diag/. */
#ifndef SIDECAR_UTIL_DIAG_FILES_H
#define SIDECAR_UTIL_DIAG_FILES_H

#include "diag/catalogue.h"
#include "diag/policy.h"
#include "diag/topology/topology.h"

/* The shipped rules if `path` is NULL. */
struct rules *rules_load(const char *path, struct problem *problem);

/* Each joins the site's file, unless `site_path` is NULL, to the shipped one. */
struct policy *policy_load(const char *site_path, const struct rules *rules,
                           struct problem *problem);
struct catalogue *catalogue_load(const char *site_path, struct problem *problem);

struct topology *topology_load(const char *path, struct problem *problem);

#endif
