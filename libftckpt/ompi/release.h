/*
 * This folder holds all that depends on Open MPI's internals. Each workaround names the releases
 * and the symptom that it is for. To admit another release, go through them, run the repair suites
 * with it, and add it to the list in release.c.
 *
 * Two more workarounds use only standard calls: comm/allreduce.h, and `origin` in
 * comm/membership.h.
 */
#ifndef LIBFTCKPT_OMPI_RELEASE_H
#define LIBFTCKPT_OMPI_RELEASE_H

#include "common/problem.h"

#include <stdbool.h>

/* Whether repairs have been tested with the release and the messaging layer that are running. */
bool ompi_is_tested(struct problem *why);

#endif
