#include "tests/topology/machines.h"

/* `better` have a lower penalty than `others`. */
static const char *pick(const struct topology *machine, const char *better, const char *others,
                        size_t wanted)
{
    struct node_set all = nodes_in(format_text("%s,%s", others, better));
    size_t first_better = nodes_in(others).count;
    g_autofree struct candidate *candidates = g_new0(struct candidate, all.count);
    for (size_t i = 0; i < all.count; i++)
        candidates[i] = (struct candidate){.node = all.names[i], .penalty = i < first_better};
    topology_pick(machine, candidates, all.count, wanted);
    g_autoptr(GPtrArray) chosen = g_ptr_array_new();
    for (size_t i = 0; i < all.count; i++)
        if (candidates[i].chosen)
            g_ptr_array_add(chosen, (char *)candidates[i].node);
    return fold_names(chosen);
}

Test(pick, takes_the_lowest_and_smallest_switch_that_fits)
{
    struct topology *pods = machine_from(pods_conf);
    cr_assert_str_eq(pick(pods, "", "n[0-1,4-5,8-15]", 4), "n[8-11]");
    cr_assert_str_eq(pick(pods, "", "n[0-3,8-10]", 3), "n[8-10]");
    cr_assert_str_eq(pick(pods, "", "n[0-3,8-10,12-14]", 5), "n[8-10,12-13]");
    cr_assert_str_eq(pick(pods, "", "n[0-10,12-13]", 10), "n[0-7,12-13]");
}

Test(pick, health_comes_before_distance)
{
    cr_assert_str_eq(pick(machine_from(pods_conf), "n[0,5,15]", "n[8-11]", 3), "n[0,5,15]");
}

Test(pick, a_replacement_lies_next_to_the_nodes_that_stay)
{
    struct topology *pods = machine_from(pods_conf);
    cr_assert_str_eq(pick(pods, "n[8-9]", "n[0-3,11-12]", 3), "n[8-9,11]");
    cr_assert_str_eq(pick(pods, "n[8-9]", "n[0-3,11-12]", 4), "n[8-9,11-12]");
    cr_assert_str_eq(pick(torus_of("4x4", 16), "n0", "n[1-15]", 5), "n[0-1,3-4,12]");
}

Test(pick, nodes_outside_the_topology_come_last)
{
    struct topology *pods = machine_from(pods_conf);
    cr_assert_str_eq(pick(pods, "", "x1,x2,n0,n15", 2), "n[0,15]");
    cr_assert_str_eq(pick(pods, "", "x1,x2,n0,n15", 3), "n[0,15],x1");
}

Test(pick, a_torus_wraps_round)
{
    cr_assert_str_eq(pick(torus_of("16", 16), "", "n[0-1,4,7-8,11,15]", 3), "n[0-1,15]");
}

Test(pick, always_gives_the_number_wanted_and_never_a_worse_node)
{
    struct topology *machines[] = {machine_from(pods_conf), machine_from(spines_xml),
                                   torus_of("4x4", 16),
                                   machine_from("<topology><node name='n[0-15]'/></topology>")};
    g_autoptr(GRand) random = g_rand_new_with_seed(9);
    for (int round = 0; round < 2000; round++) {
        struct candidate candidates[14];
        for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++)
            candidates[i] = (struct candidate){format_text("n%d", g_rand_int_range(random, 0, 18)),
                                               g_rand_int_range(random, 0, 3), false};
        int wanted = round % 15, worst_chosen = 0, best_left = 9;
        topology_pick(machines[round % 4], candidates, G_N_ELEMENTS(candidates), (size_t)wanted);
        for (size_t i = 0; i < G_N_ELEMENTS(candidates); i++) {
            wanted -= candidates[i].chosen;
            if (candidates[i].chosen)
                worst_chosen = MAX(worst_chosen, candidates[i].penalty);
            else
                best_left = MIN(best_left, candidates[i].penalty);
        }
        cr_assert_eq(wanted, 0);
        cr_assert_leq(worst_chosen, best_left);
    }
}
