#include "tests/topology/machines.h"

#include "common/hostlist.h"
#include "sidecar/util/diag_files.h"

const char pods_conf[] = "SwitchName=top Switches=pod[0-1]\n"
                         "SwitchName=pod0 Switches=leaf[0-1]\n"
                         "SwitchName=pod1 Switches=leaf[2-3]\n"
                         "SwitchName=leaf0 Nodes=n[0-3]\n"
                         "SwitchName=leaf1 Nodes=n[4-7]\n"
                         "SwitchName=leaf2 Nodes=n[8-11]\n"
                         "SwitchName=leaf3 Nodes=n[12-15]\n";

const char spines_xml[] = "<topology version='1' routing='tree'>\n"
                          "  <node name='n[0-15]' switch='leaf[0-3]' speed='100'/>\n"
                          "  <switch name='leaf[0-3],spine[0-3]'/>\n"
                          "  <link from='leaf[0-3]' to='spine[0-3]' speed='50'/>\n"
                          "</topology>\n";

struct topology *machine_from(const char *text)
{
    struct problem problem;
    struct topology *topology = topology_load(scratch_write("machine", text), &problem);
    cr_assert_not_null(topology, "%s", problem.text);
    return topology;
}

struct topology *torus_of(const char *shape, int nodes)
{
    return machine_from(
        format_text("<topology routing='torus' shape='%s'><node name='n[0-%d]'/></topology>", shape,
                    nodes - 1));
}

static int compare_names(const void *a, const void *b)
{
    return hostlist_compare(*(char *const *)a, *(char *const *)b);
}

const char *fold_names(GPtrArray *names)
{
    g_ptr_array_sort(names, compare_names);
    g_autofree char *folded = hostlist_fold((const char **)names->pdata, names->len);
    return format_text("%s", folded);
}

struct node_set nodes_in(const char *hostlist)
{
    struct node_set set = {0};
    if (hostlist)
        set.names = (const char **)hostlist_expand(hostlist, &set.count, NULL);
    return set;
}
