/* Runs the probes of one node. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_PROBER_H
#define SIDECAR_MODULES_DIAGNOSIS_PROBER_H

#include "diag/rules.h"
#include "sidecar/modules/diagnosis/protocol.h"

struct prober;

/* `results` is borrowed: see probe.done. It is NULL if the prober was freed first. */
typedef void (*probes_done_f)(void *argument, const json_t *results);

struct prober *prober_new(struct module *module);
void prober_free(struct prober *prober);

/*
 * Runs the probes of these rules side by side, and keeps no pointer to them. One that is running
 * already for the same target is shared. `done` may be called before this returns.
 */
void prober_run(struct prober *prober, const GPtrArray *probes, const char *component,
                probes_done_f done, void *argument);

#endif
