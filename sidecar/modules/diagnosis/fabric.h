/* What the topology adds to diagnosis: which switch is to blame, and whom a network fault hurts. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_FABRIC_H
#define SIDECAR_MODULES_DIAGNOSIS_FABRIC_H

#include "diag/suspects.h"
#include "diag/topology/topology.h"
#include "sidecar/modules/diagnosis/node_table.h"

struct fabric;

/* Borrows the topology and the roll. */
struct fabric *fabric_new(const struct topology *topology, const struct roll *roll);
void fabric_free(struct fabric *fabric);

/* From now on, a node that was lost before `time` no longer speaks for its switches. */
void fabric_count_watchers(struct fabric *fabric, double time);

guint fabric_switches_above(struct fabric *fabric, const char *node,
                            struct watched_switch found[SWITCH_LEVELS]);

/*
 * If the verdict's symptoms take capacity from the network, adds its "influence" on all nodes and
 * the "slowdown" of a job on `busy`. A verdict on a named switch or link gets the worst hit nodes
 * and their harm. Returns {node: harm}, or NULL.
 */
json_t *fabric_assess(const struct fabric *fabric, const struct rules *rules, json_t *verdict,
                      struct node_set busy, double network_share);

#endif
