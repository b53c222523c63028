#include "tests/topology/machines.h"

#include <math.h>

/* As "MODERATE|SEVERE|FATAL|SLOWDOWN". */
static const char *effect(const struct topology *machine, struct network_fault fault,
                          const char *job)
{
    struct problem problem;
    struct influence *influence = topology_influence(machine, &fault, 1, nodes_in(job), &problem);
    if (!influence)
        return format_text("%s", problem.text);
    const char *text =
        format_text("%s|%s|%s|%.2f", fold_names(influence->nodes[GRADE_MODERATE]),
                    fold_names(influence->nodes[GRADE_SEVERE]),
                    fold_names(influence->nodes[GRADE_FATAL]), influence->exchange_slowdown);
    influence_free(influence);
    return text;
}

#define FAULT(...) ((struct network_fault){__VA_ARGS__})

Test(influence, a_broken_switch_cuts_off_the_smaller_part)
{
    struct topology *pods = machine_from(pods_conf);
    cr_assert_str_eq(effect(pods, FAULT("leaf1", NULL, 0), NULL), "||n[4-7]|inf");
    assert_contains(effect(pods, FAULT("top", NULL, 0), "n[0-1,8-12]"), "|n[0-1]|inf");
}

Test(influence, a_job_that_does_not_cross_the_fault_is_untouched)
{
    struct topology *pods = machine_from(pods_conf);
    cr_assert_str_eq(effect(pods, FAULT("top", NULL, 0), "n[0-7]"), "|||1.00");
    cr_assert_str_eq(effect(pods, FAULT("leaf3", NULL, 0.1), "n[0-11]"), "|||1.00");
}

Test(influence, redundant_spines_soften_a_fault)
{
    struct topology *spines = machine_from(spines_xml);
    cr_assert_str_eq(effect(spines, FAULT("spine2", NULL, 0), NULL), "n[0-15]|||1.33");
    cr_assert_str_eq(effect(spines, FAULT("spine2", "leaf1", 0), NULL), "n[4-7]|||1.33");
    /* The uplinks take 48/200 and n3 then takes 15/10. */
    cr_assert_str_eq(effect(spines, FAULT("n3", NULL, 0.1), NULL), "|n3||6.25");
    /* Between two nodes the uplinks have room to spare. */
    cr_assert_str_eq(effect(spines, FAULT("spine2", NULL, 0), "n0,n4"), "n[0,4]|||1.00");
}

Test(influence, a_second_rail_keeps_nodes_connected)
{
    struct topology *rails = machine_from("SwitchName=a Nodes=n[0-3]\nSwitchName=b Nodes=n[0-3]");
    cr_assert_str_eq(effect(rails, FAULT("a", NULL, 0), NULL), "|n[0-3]||2.00");
}

Test(influence, separate_networks_are_judged_apart)
{
    struct topology *halls = machine_from("SwitchName=a Nodes=n[0-3]\nSwitchName=b Nodes=m[0-1]");
    cr_assert_str_eq(effect(halls, FAULT("n0", NULL, 0), NULL), "||n0|inf");
}

Test(influence, unknown_parts_are_named)
{
    struct topology *pods = machine_from(pods_conf);
    assert_contains(effect(pods, FAULT("leaf9", NULL, 0), NULL), "named leaf9");
    assert_contains(effect(pods, FAULT("leaf0", "top", 0), NULL), "no link joins leaf0 and top");
}

Test(influence, the_job_slows_by_its_share_in_the_network)
{
    cr_assert_float_eq(influence_slowdown(&(struct influence){.exchange_slowdown = 3}, 0.25), 1.5,
                       1e-12);
    cr_assert(isinf(influence_slowdown(&(struct influence){.exchange_slowdown = INFINITY}, 0)));
}

Test(influence, a_torus_routes_round_a_broken_part)
{
    struct topology *ring = torus_of("8", 8);
    cr_assert_str_eq(effect(ring, FAULT("n0", "n1", 0), NULL), "n[2-7]|n[0-1]||2.00");
    assert_contains(effect(ring, FAULT("n3", NULL, 0), NULL), "|n3|inf");
    cr_assert_str_eq(effect(ring, FAULT("n5", "n6", 0), "n[0-2]"), "|||1.00");
}

enum {
    SHAPE_SIZES = 3,
    POSITIONS = 5 * 4 * 3
};
static const int shape[SHAPE_SIZES] = {5, 4, 3}, strides[SHAPE_SIZES] = {12, 3, 1};

static int step_from(int position, int d, int way)
{
    int at = position / strides[d] % shape[d];
    return position + ((at + way + shape[d]) % shape[d] - at) * strides[d];
}

/* Walks one message hop by hop. Returns the share of it that passes between `a` and `b`. */
static double walk(int from, int to, int a, int b, double load[POSITIONS][POSITIONS])
{
    double crossing = 0;
    for (int d = 0; d < SHAPE_SIZES; d++) {
        int ahead =
            (to / strides[d] % shape[d] - from / strides[d] % shape[d] + shape[d]) % shape[d];
        for (int way = -1; way <= 1; way += 2) {
            int hops = way > 0 ? ahead : shape[d] - ahead;
            double share = 2 * hops < shape[d] ? 1 : 2 * hops == shape[d] ? 0.5 : 0;
            for (int at = from, next; hops-- > 0; at = next) {
                next = step_from(at, d, way);
                load[at][next] += share;
                crossing += (at == a && next == b) || (at == b && next == a) ? share : 0;
            }
        }
        from = step_from(from, d, ahead);
    }
    return crossing;
}

static const char *effect_by_walking(const bool *in_job, int a, int b, double capacity)
{
    double load[POSITIONS][POSITIONS] = {0}, others = -1;
    for (int n = 0; n < POSITIONS; n++)
        others += in_job[n];
    g_autoptr(GPtrArray) moderate = g_ptr_array_new(), severe = g_ptr_array_new();
    for (int from = 0; from < POSITIONS; from++) {
        double lost = 1e-9;
        for (int to = 0; to < POSITIONS; to++)
            if (in_job[from] && in_job[to])
                lost += walk(from, to, a, b, load) * (1 - capacity) / others;
        if (lost >= 0.01)
            g_ptr_array_add(lost >= 0.4 ? severe : moderate, (char *)format_text("n%d", from));
    }
    double before = others;
    for (int i = 0; i < POSITIONS * POSITIONS; i++)
        before = fmax(before, load[i / POSITIONS][i % POSITIONS]);
    return format_text("%s|%s||%.2f", fold_names(moderate), fold_names(severe),
                       fmax(before, fmax(load[a][b], load[b][a]) / capacity) / before);
}

Test(influence, torus_sums_equal_a_walk_of_every_message)
{
    struct topology *torus = torus_of("5x4x3", POSITIONS);
    g_autoptr(GRand) random = g_rand_new_with_seed(4);
    for (int round = 0; round < 100; round++) {
        bool in_job[POSITIONS];
        g_autoptr(GString) job = g_string_new(NULL);
        for (int n = 0; n < POSITIONS; n++)
            if ((in_job[n] = n < 2 || g_rand_int_range(random, 0, 100) <= round))
                g_string_append_printf(job, "n%d,", n);
        int a = g_rand_int_range(random, 0, POSITIONS), b = step_from(a, round % SHAPE_SIZES, 1);
        cr_assert_str_eq(
            effect(torus, FAULT(format_text("n%d", a), format_text("n%d", b), 0.125), job->str),
            effect_by_walking(in_job, a, b, 0.125));
    }
}
