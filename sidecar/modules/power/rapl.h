/* The processor packages of a node, through the kernel's powercap tree. */
#ifndef SIDECAR_MODULES_POWER_RAPL_H
#define SIDECAR_MODULES_POWER_RAPL_H

#include "common/problem.h"

struct rapl;

/*
 * `root` is put before /sys. The limits that it finds are noted in the file `memory` before any is
 * changed, and one left there by a killed daemon is believed instead.
 */
struct rapl *rapl_open(const char *root, const char *memory, struct problem *problem);

/* Puts the old limits back. */
void rapl_close(struct rapl *rapl);

/* Watts since the reading before, at `now` seconds. The first gives 0. */
int rapl_read(struct rapl *rapl, double now, double *watts, struct problem *problem);

/* The sums of the limits as they were found, and as they are now. */
double rapl_ceiling(const struct rapl *rapl);
double rapl_limit(const struct rapl *rapl);

/* Shares it among the packages. At or above the ceiling, the old limits apply. */
int rapl_set_limit(struct rapl *rapl, double watts, struct problem *problem);

#endif
