/* Topology files in both formats, and every question that can be put to one that loads. */
#include "diag/topology/topology.h"
#include "sidecar/util/diag_files.h"
#include "tests/fuzz/harness.h"

#include <math.h>
#include <string.h>

static void check_fault(const struct topology *topology, const GPtrArray *nodes,
                        struct network_fault fault)
{
    struct influence *influence =
        topology_influence(topology, &fault, 1, (struct node_set){0}, NULL);
    if (!influence)
        return;
    guint graded = 0;
    for (int grade = 0; grade < GRADES; grade++)
        graded += influence->nodes[grade]->len;
    g_assert_cmpuint(graded, ==, nodes->len);
    g_assert_cmpfloat(influence->exchange_slowdown, >, 0.999);
    g_assert_false(isnan(influence_slowdown(influence, 0.3)));
    influence_free(influence);
}

static void check_pick(const struct topology *topology, const GPtrArray *nodes, size_t wanted)
{
    g_autofree struct candidate *candidates = g_new0(struct candidate, nodes->len + 1);
    for (guint i = 0; i <= nodes->len; i++)
        candidates[i] = (struct candidate){.node = i < nodes->len ? nodes->pdata[i] : "a stranger",
                                           .penalty = i % 5 == 4};
    topology_pick(topology, candidates, nodes->len + 1, wanted);
    size_t chosen = 0;
    for (guint i = 0; i <= nodes->len; i++)
        chosen += candidates[i].chosen;
    g_assert_cmpuint(chosen, ==, MIN(wanted, nodes->len + 1));
}

static void use_topology(const struct topology *topology, size_t choice)
{
    g_autoptr(GPtrArray) nodes = topology_nodes(topology);
    g_autoptr(GPtrArray) switches = topology_switches(topology);
    g_assert_cmpuint(nodes->len, >, 0);
    const char *node = nodes->pdata[choice % nodes->len];
    const char *leaf = topology_domain(topology, node, DOMAIN_SWITCH);
    g_assert_cmpstr(topology_domain(topology, node, DOMAIN_NODE), ==, node);
    if (leaf) {
        g_autoptr(GPtrArray) under = topology_nodes_under(topology, leaf);
        g_assert_true(g_ptr_array_find(under, node, NULL));
    }
    check_fault(topology, nodes, (struct network_fault){node, leaf, 0.5});
    if (switches->len > 0) {
        const char *name = switches->pdata[choice % switches->len];
        g_autoptr(GPtrArray) parents = topology_parents(topology, name);
        check_fault(topology, nodes, (struct network_fault){name, NULL, 0});
        check_fault(topology, nodes,
                    (struct network_fault){name, parents->len ? parents->pdata[0] : NULL, 0.1});
    }
    check_pick(topology, nodes, choice % (nodes->len + 3));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const char *path = file_holding(data, size);
    struct problem problem = {""};
    struct topology *topology = topology_load(path, &problem);
    if (topology)
        use_topology(topology, size);
    else
        g_assert_true(g_str_has_prefix(problem.text, path) && !strpbrk(problem.text, "\033\n"));
    topology_free(topology);
    return 0;
}
