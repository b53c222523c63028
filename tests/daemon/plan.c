#include "sidecar/overlay/root/plan.h"
#include "sidecar/overlay/daemon.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

static struct plan *plan_for(size_t count, unsigned fanout)
{
    g_autofree struct tree_host *hosts = g_new0(struct tree_host, count);
    for (size_t index = 0; index < count; index++)
        hosts[index].name = format_text("n%zu", index);
    struct tree_options options = {.hosts = hosts, .host_count = count, .fanout = fanout};
    struct plan *plan = plan_new(&options, NULL);
    cr_assert(plan);
    return plan;
}

static unsigned check_shape(const struct plan *plan, const struct enclave *enclave)
{
    unsigned depth = 0;
    cr_assert_leq(enclave->nodes->len + enclave->enclaves->len, plan->fanout);
    cr_assert_eq(enclave->masters->len, enclave->parent ? MIN(enclave->living, PLAN_MASTERS) : 0);
    for (guint index = 0; index < enclave->masters->len; index++) {
        const struct plan_node *master = enclave->masters->pdata[index];
        cr_assert(g_str_has_prefix(master->path, enclave->path) && master->liveness != NODE_DEAD);
    }
    for (guint index = 0; index < enclave->enclaves->len; index++) {
        unsigned below = check_shape(plan, enclave->enclaves->pdata[index]);
        depth = MAX(depth, below);
    }
    return depth + 1;
}

Test(plan, depth_and_fanout_follow_the_node_count)
{
    static const unsigned cases[][3] = {
        {1, 2, 1}, {32, 32, 1}, {33, 6, 2}, {1024, 32, 2}, {3000, 15, 3}, {80000, 17, 4},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        struct plan *plan = plan_for(cases[index][0], 0);
        cr_assert_eq(plan->fanout, cases[index][1]);
        cr_assert_eq(check_shape(plan, plan->root), cases[index][2]);
        plan_free(plan);
    }
}

static void check_watching_is_mutual(const struct plan *plan, json_t **told)
{
    for (guint index = 0; index < plan->nodes->len; index++) {
        const struct plan_node *node = plan->nodes->pdata[index];
        const char *name;
        json_t *unused;
        json_object_foreach (json_object_get(told[index], "watch"), name, unused) {
            const struct plan_node *other = g_hash_table_lookup(plan->nodes_by_name, name);
            json_t *theirs = told[other ? other->index : plan->nodes->len];
            if (node->liveness != NODE_DEAD &&
                !json_object_get(json_object_get(theirs, "watch"), node->name))
                cr_assert_fail("%s does not watch %s", name, node->name);
        }
    }
}

Test(plan, every_daemon_whose_assignment_changes_is_marked)
{
    enum {
        COUNT = 40
    };
    struct plan *plan = plan_for(COUNT, 3);
    json_t *told[COUNT + 1] = {0};
    GRand *random = g_rand_new_with_seed(7);
    for (int round = 0; round < 150; round++) {
        for (guint index = 0; index <= COUNT; index++) {
            struct plan_node *node = index < COUNT ? plan->nodes->pdata[index] : NULL;
            json_t *now = plan_assignment(plan, node, false);
            bool *changed = node ? &node->changed : &plan->root_changed;
            if (round > 0 && !*changed && (!node || node->liveness != NODE_DEAD))
                cr_assert(json_equal(now, told[index]), "round %d, daemon %u", round, index);
            *changed = false;
            json_decref(told[index]);
            told[index] = now;
        }
        check_watching_is_mutual(plan, told);
        struct plan_node *node = plan->nodes->pdata[g_rand_int_range(random, 0, COUNT)];
        if (node->liveness != NODE_DEAD)
            plan_set_liveness(
                plan, node,
                (enum node_liveness)g_rand_int_range(random, NODE_ALIVE, NODE_DEAD + 1));
    }
    for (guint index = 0; index < COUNT; index++)
        if (((struct plan_node *)plan->nodes->pdata[index])->liveness != NODE_DEAD)
            plan_set_liveness(plan, plan->nodes->pdata[index], NODE_ALIVE);
    check_shape(plan, plan->root);
}

Test(plan, wrong_hosts_enclaves_and_policies_are_named)
{
    static const struct {
        struct tree_host hosts[2];
        const char *policies, *sentence;
    } cases[] = {
        {{{"n1", NULL}, {"n1", "a"}}, NULL, "n1 is listed twice"},
        {{{"n1", NULL}, {"-oProxy", NULL}}, NULL, "\"-oProxy\" cannot name a host"},
        {{{"n1", NULL}, {"n2", "a/../b"}}, NULL, "\"..\" cannot name an enclave"},
        {{{"n1", NULL}, {"n2", "n1"}}, NULL, "/job/n1 is both a host and an enclave"},
        {{{"n1", NULL}, {"n2", "a/a/a/a/a/a/a/a/a"}}, NULL, "nest more than 8 deep"},
        {{{"n1", NULL}, {"n2", "a"}}, "{\"b\":{}}", "a policy for \"b\", but no such enclave"},
        {{{"n1", NULL}, {"n2", "a"}}, "{\"a\":{\"absorb\":1}}", "must be a list of message types"},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        struct tree_options options = {
            .hosts = cases[index].hosts,
            .host_count = 2,
            .policies = cases[index].policies ? json_loads(cases[index].policies, 0, NULL) : NULL,
        };
        struct problem problem;
        cr_assert(!plan_new(&options, &problem));
        assert_contains(problem.text, cases[index].sentence);
    }
}
