#include "tests/topology/machines.h"

#include "sidecar/util/diag_files.h"

#include <stdlib.h>

static const char *refusal(const char *text)
{
    struct problem problem;
    cr_assert_null(topology_load(scratch_write("machine", text), &problem), "%s", text);
    return format_text("%s", problem.text);
}

Test(topology, xml_gives_each_kind_of_domain)
{
    struct topology *machine = machine_from(
        "\n<?xml version='1.0' encoding='ISO-8859-1'?>\n<topology>\n"
        "<frame name='f1'><board name='b1'><node name='n[1-2]' switch='s1'/></board>\n"
        "  <Board Name=' b2 '><node name='n3' switch='s1'/></Board><switch name='s1'/></frame>\n"
        "<node name='login'/></topology>");
    cr_assert_str_eq(topology_domain(machine, "n2", DOMAIN_NODE), "n2");
    cr_assert_str_eq(topology_domain(machine, "n2", DOMAIN_BOARD), "f1/b1");
    cr_assert_str_eq(topology_domain(machine, "n3.example.org", DOMAIN_BOARD), "f1/b2");
    cr_assert_str_eq(topology_domain(machine, "n3", DOMAIN_FRAME), "f1");
    cr_assert_str_eq(topology_domain(machine, "n3", DOMAIN_SWITCH), "s1");
    for (enum domain_kind kind = DOMAIN_BOARD; kind < DOMAIN_KINDS; kind++)
        cr_assert_null(topology_domain(machine, "login", kind));
    cr_assert_null(topology_domain(machine, "n4", DOMAIN_NODE));
}

Test(topology, slurm_file_as_people_type_it)
{
    struct topology *machine = machine_from("\xef\xbb\xbf# two leaves\r\n\r\n"
                                            "switchname = a\tNODES=n[1-2],\\\r\n  n5 # more\r\n"
                                            "SwitchName=b Nodes=\"n[3-4]\" LinkSpeed=10\r\n"
                                            "  SwitchName=top Switches=a, b");
    cr_assert_str_eq(fold_names(topology_nodes_under(machine, "a")), "n[1-2,5]");
    cr_assert_str_eq(fold_names(topology_nodes_under(machine, "top")), "n[1-5]");
    cr_assert_str_eq(fold_names(topology_parents(machine, "b")), "top");
    cr_assert_str_eq(fold_names(topology_parents(machine, "top")), "");
}

Test(topology, blocks_are_frames_and_nest_by_their_sizes)
{
    struct topology *machine = machine_from("BlockName=a Nodes=n[1-2]\nBlockName=b Nodes=n[3-4]\n"
                                            "BlockName=c Nodes=n[5-6]\nBlockSizes=2,4,8,16\n");
    cr_assert_str_eq(topology_domain(machine, "n3", DOMAIN_FRAME), "b");
    cr_assert_str_eq(fold_names(topology_parents(machine, "a")), "a..b");
    cr_assert_str_eq(fold_names(topology_parents(machine, "c")), "a..c");
}

Test(topology, the_nodes_under_a_switch_are_listed_once)
{
    cr_assert_str_eq(fold_names(topology_nodes_under(machine_from(pods_conf), "pod1")), "n[8-15]");
    cr_assert_str_eq(fold_names(topology_nodes_under(machine_from(spines_xml), "spine1")),
                     "n[0-15]");
    cr_assert_str_eq(fold_names(topology_nodes_under(torus_of("4x4", 16), "n5")), "n5");
}

Test(topology, mistakes_are_refused_with_their_line)
{
    static const char *const cases[][2] = {
        {"", "machine: it describes no nodes"},
        {"SwitchName=a Nodes=n1\n\nSwitchName=b Switches=c", ":3: no switch is named c"},
        {"SwitchName=a Nodes=n1\nSwitchName=a Nodes=n2", ":2: switch a is already on line 1"},
        {"SwitchName=a Node=n1", ":1: Node is not one of"},
        {"SwitchName=a Nodes=n[1-", ":1: bad host list"},
        {"SwitchName=a Nodes=n1 LinkSpeed=fast", ":1: a speed is a plain number"},
        {"SwitchName=a Nodes=n1 Switches=b\nSwitchName=b Switches=a", "form a cycle"},
        {"BlockName=a Nodes=n1\nBlockName=b Nodes=n1", ":2: node n1 is already"},
        {"BlockName=a Nodes=n1\nBlockSizes=2,3", ":2: BlockSizes are"},
        {"hello", ":1: expected KEY=VALUE"},
        {"\n<topology>\n<rack/></topology>", ":3: <rack> is not one of"},
        {"<topology><node name='n' swich='s'/></topology>", "<node> has no attribute swich"},
        {"<topology><node name='n'>\n</topology>", ":2: mismatched tag"},
        {"<topology><frame name='f'>n1</frame></topology>", "\"n1\" stands outside"},
        {"<topology><frame name='f'><frame name='g'/></frame></topology>", "cannot be inside"},
        {"<topology version='2'/>", "version 2 is not known"},
        {"<topology routing='torus'/>", "go together"},
        {"<topology routing='torus' shape='9999x9999'/>", "a shape is"},
        {"<topology routing='torus' shape='2x2'><node name='n[1-3]'/></topology>", "4 positions"},
        {"<topology routing='torus' shape='4'><node name='n[1-4]'/><link from='n1' to='n3'/>"
         "</topology>",
         "not neighbours"},
        {"<topology><node name='n[1-3]' switch='s[1-2]'/><switch name='s[1-2]'/></topology>",
         "do not divide evenly"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_contains(refusal(cases[i][0]), cases[i][1]);
}

Test(topology, whole_files_of_sites_load)
{
    const char *data = test_data("topology/slurm");
    g_autoptr(GDir) dir = g_dir_open(data, 0, NULL);
    cr_assert_not_null(dir);
    for (const char *name; (name = g_dir_read_name(dir));) {
        struct topology *machine = machine_from(read_text(format_text("%s/%s", data, name)));
        g_autoptr(GPtrArray) nodes = topology_nodes(machine);
        struct network_fault fault = {.name =
                                          topology_domain(machine, nodes->pdata[0], DOMAIN_SWITCH)};
        struct influence *influence = topology_influence(machine, &fault, 1, nodes_in(NULL), NULL);
        cr_assert_str_eq(fold_names(influence->nodes[GRADE_FATAL]),
                         fold_names(topology_nodes_under(machine, fault.name)), "%s", name);
    }
}
