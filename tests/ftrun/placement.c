#include "sidecar/site/host_placement.h"

#include "tests/support/process.h"

static struct hosts hosts;
static struct host_placement placement;
static struct mapping mapping;
static struct problem problem;

/* The first letter of each process's host, or "refused". */
static const char *update(void)
{
    static char letters[64];
    if (placement_update(&placement, &hosts, &mapping, &problem) < 0)
        return "refused";
    for (int i = 0; i < placement.processes; i++)
        letters[i] = hosts_at(&hosts, placement.host_of[i])->name[0];
    letters[placement.processes] = '\0';
    return letters;
}

static const char *place(const char *list, int workers, int spares)
{
    hosts_init(&hosts);
    cr_assert_eq(hosts_read_list(&hosts, list, &problem), 0);
    placement_init(&placement, workers, spares, 0);
    return update();
}

static const char *lose(const char *name)
{
    hosts_find(&hosts, name)->dead = true;
    return update();
}

#define assert_placed(actual, expected)                                                            \
    do {                                                                                           \
        const char *letters = actual;                                                              \
        cr_assert_str_eq(letters, expected, "%s, not %s", letters, expected);                      \
    } while (0)

Test(placement, hosts_are_filled_in_order_and_spares_stay_off_spare_nodes)
{
    assert_placed(place("a:2,b:2,c:2", 4, 3), "aabbbab");
    assert_placed(place("a:3,b:3,c:3", 4, 2), "aabbba");
    assert_placed(place("a,b,a", 3, 0), "aab");
}

Test(placement, follows_the_mapping)
{
    mapping = (struct mapping){.cyclic = true};
    assert_placed(place("a:3,b:1,c:2", 6, 0), "abcaca");
    mapping = (struct mapping){.per_host = 1};
    assert_placed(place("a:4,b:4,c:4", 2, 0), "ab");
    mapping = (struct mapping){.use_all_hosts = true};
    assert_placed(place("a:2,b:2,c:2", 3, 3), "abccba");
}

Test(placement, one_host_is_oversubscribed_but_several_only_on_request)
{
    assert_placed(place("a", 3, 1), "aaaa");
    assert_placed(place("a,b", 3, 0), "refused");
    assert_contains(problem.text, "--oversubscribe");
    mapping.oversubscribe = true;
    assert_placed(place("a,b,c", 5, 0), "aabbc");
    assert_placed(lose("a"), "cbbbc");
}

Test(placement, lost_ranks_go_together_to_a_spare_node_then_to_free_slots)
{
    assert_placed(place("a:2,b:2,c:4,d:2", 6, 0), "aabbcc");
    assert_placed(lose("a"), "ddbbcc");
    assert_placed(lose("b"), "ddcccc");
    assert_placed(lose("d"), "refused");
}

Test(placement, two_lost_nodes_get_a_spare_node_each)
{
    assert_placed(place("a,b,c,d:4,e:4", 3, 0), "abc");
    hosts_find(&hosts, "a")->drained = true;
    assert_placed(lose("b"), "dec");
}

Test(placement, the_least_penalty_wins_but_moves_nobody)
{
    assert_placed(place("a,b,c,d", 2, 0), "ab");
    hosts_find(&hosts, "b")->penalty = hosts_find(&hosts, "c")->penalty = 1;
    assert_placed(lose("a"), "db");
}

Test(placement, raid4_gets_a_keeper_off_the_host_of_each_worker)
{
    place("a:2,b:2,c:2", 6, 0);
    placement.parity_group = 8;
    assert_placed(update(), "aabbcccba");
}
