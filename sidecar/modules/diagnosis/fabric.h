/* What the topology adds to diagnosis: which switch is to blame, and whom a network fault hurts. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_FABRIC_H
#define SIDECAR_MODULES_DIAGNOSIS_FABRIC_H

#include "diag/suspects.h"
#include "diag/topology/topology.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/node_table.h"

struct fabric;

/* Borrows the topology and the node table. */
struct fabric *fabric_new(const struct topology *topology, const struct node_table *table);
void fabric_free(struct fabric *fabric);

/*
 * A switch is blamed once all of its watchers, the nodes under it, are lost. From now on, a node
 * that was lost before `time` is not counted as one, since it was lost for another reason.
 */
void fabric_count_watchers(struct fabric *fabric, double time);

guint fabric_switches_above(struct fabric *fabric, const char *node,
                            struct watched_switch found[SWITCH_LEVELS]);

enum harm harm_of_grade(enum grade grade);

/*
 * If the verdict's symptoms take capacity from the network, sets its influence on all nodes and
 * the slowdown of a job on `busy`. A verdict on a named switch or link gets the worst hit nodes
 * and their harm. Returns the influence on all nodes, for influence_free(), or NULL.
 */
struct influence *fabric_assess(const struct fabric *fabric, const struct rules *rules,
                                struct verdict *verdict, struct node_set busy,
                                double network_share);

#endif
