/* Topologies for the tests of each analysis. */
#ifndef TESTS_TOPOLOGY_MACHINES_H
#define TESTS_TOPOLOGY_MACHINES_H

#include "diag/topology/topology.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

/* n0 to n15, four to a leaf; leaf0 and leaf1 under pod0, the others under pod1; both under top. */
extern const char pods_conf[];

/* n0 to n15, four to a leaf, and every leaf under each of spine0 to spine3. */
extern const char spines_xml[];

struct topology *machine_from(const char *text);
struct topology *torus_of(const char *shape, int nodes);

/* Names in natural order, as a host list. */
const char *fold_names(GPtrArray *names);

struct node_set nodes_in(const char *hostlist);

#endif
