#include "libftckpt/redundancy/placement.h"
#include "tests/support/process.h"

#include <glib.h>

enum {
    MOST_RANKS = 160
};

struct census {
    const struct placement_request *request;
    int guarded[MOST_RANKS];
    GString *groups;
};

static struct problem problem;

static int check_group(const struct group *group, void *context)
{
    struct census *census = context;
    const uint64_t *domains = census->request->domains;
    cr_assert_gt(group->count, group->parities);
    cr_assert_leq((int)group->count,
                  census->request->group_size + (census->request->parity_ranks > 0));
    for (uint32_t i = 0; i < group->count; i++) {
        int rank = group->members[i].rank;
        census->guarded[rank] += !group->members[i].guest;
        g_string_append_printf(census->groups, "%s%s%d", i ? "," : " ",
                               group->members[i].guest ? "+" : "", rank);
        for (uint32_t j = 0; j < i; j++) {
            int other = group->members[j].rank;
            cr_assert(domains ? domains[rank] != domains[other] : rank != other);
        }
    }
    return 0;
}

/* The groups as text, with guests marked by a plus, or the refusal. */
static const char *place(struct placement_request request, struct protection *placement)
{
    struct protection ignored;
    g_autoptr(GString) groups = g_string_new("");
    struct census census = {.request = &request, .groups = groups};
    placement = placement ? placement : &ignored;
    if (placement_visit(&request, placement, check_group, &census, &problem) != PLACEMENT_OK)
        return problem.text;
    for (int rank = 0; rank < request.workers; rank++)
        cr_assert_eq(census.guarded[rank], placement->scheme != SCHEME_LOCAL);
    return g_intern_string(groups->str);
}

Test(placement, views_every_rank_once_across_domains_for_any_layout)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(3);
    for (int trial = 0; trial < 3000; trial++) {
        uint64_t domains[MOST_RANKS];
        int hosts = g_rand_int_range(random, 4, 20),
            ranks = g_rand_int_range(random, hosts, MOST_RANKS);
        for (int rank = 0; rank < ranks; rank++) {
            bool crowded = trial % 3 == 0 && g_rand_int(random) % 8;
            int host = trial % 3 == 1 ? rank % hosts : g_rand_int_range(random, 0, hosts);
            domains[rank] = (uint64_t)(rank < hosts ? rank : crowded ? 0 : host) * 7919 % 101;
        }
        enum scheme scheme = (enum scheme)g_rand_int_range(random, SCHEME_AUTO, SCHEMES_END);
        if (scheme == SCHEME_RAID4)
            continue;
        const char *groups =
            place((struct placement_request){.scheme = scheme,
                                             .group_size = g_rand_int_range(random, 4, 18),
                                             .parity = 3,
                                             .workers = ranks,
                                             .domains = trial % 5 ? domains : NULL},
                  NULL);
        cr_assert_neq(groups, problem.text, "%s", groups);
    }
}

Test(placement, auto_follows_the_number_of_domains)
{
    const enum scheme expected[] = {SCHEME_LOCAL, SCHEME_DOUBLE, SCHEME_RAID5, SCHEME_RDP,
                                    SCHEME_RDP};
    for (int ranks = 1; ranks <= 5; ranks++) {
        struct protection placement;
        place((struct placement_request){SCHEME_AUTO, 0, 8, 2, ranks, 0, NULL}, &placement);
        cr_assert_eq(placement.scheme, expected[ranks - 1]);
    }
}

Test(placement, gives_the_documented_groups)
{
    static const uint64_t blocks[] = {1, 1, 2, 2, 3, 3, 1, 2, 3}, uneven[] = {1, 1, 1, 2};
    const struct {
        struct placement_request request;
        const char *groups;
    } cases[] = {
        {{SCHEME_DOUBLE, 0, 8, 2, 5, 0, NULL}, " 0,+1 1,+0 2,+3 3,+4 4,+2"},
        {{SCHEME_DOUBLE, 2, 8, 2, 4, 0, NULL}, " 0,+2 2,+0 1,+3 3,+1"},
        {{SCHEME_PARTNER, 2, 8, 2, 3, 0, NULL}, " 0,+2 1,+0 2,+1"},
        {{SCHEME_RAID5, 0, 4, 2, 8, 0, NULL}, " 0,1,2,3 4,5,6,7"},
        {{SCHEME_RAID5, 2, 4, 2, 8, 0, NULL}, " 0,2,4,6 1,3,5,7"},
        {{SCHEME_RDP, 0, 8, 2, 6, 0, blocks}, " 0,2,4 1,3,5"},
        {{SCHEME_RAID5, 0, 8, 2, 4, 0, uneven}, " 0,3 1,+3 2,+3"},
        {{SCHEME_RAID4, 0, 8, 2, 6, 3, blocks}, " 2,4,+6 0,5,+7 1,3,+8"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        cr_assert_str_eq(place(cases[i].request, NULL), cases[i].groups);
}

Test(placement, refuses_what_would_be_weaker_than_asked)
{
    static const uint64_t blocks[] = {1, 1, 2, 2, 3, 3};
    const struct {
        struct placement_request request;
        const char *sentence;
    } cases[] = {
        {{SCHEME_RAID5, 1, 8, 2, 6, 0, blocks}, "--stride 2 would work"},
        {{SCHEME_PARTNER, 1, 8, 2, 6, 0, blocks}, "--stride 2 would work"},
        {{SCHEME_PARTNER, 4, 8, 2, 4, 0, NULL}, "--stride 1 would work"},
        {{SCHEME_RDP, 0, 8, 2, 4, 0, blocks}, "at least 3 failure domains"},
        {{SCHEME_RAID5, 0, 8, 2, 1, 0, NULL}, "at least 2 failure domains"},
        {{SCHEME_RS, 0, 4, 4, 8, 0, NULL}, "groups of at least 5"},
        {{SCHEME_RAID4, 0, 8, 2, 5, 1, blocks}, "no parity process"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++)
        assert_contains(place(cases[i].request, NULL), cases[i].sentence);
}
