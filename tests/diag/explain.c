#include "diag/explain.h"
#include "tests/support/scratch.h"

#include <criterion/criterion.h>
#include <stdio.h>

enum {
    MOST_NAMES = 30,
    MOST_ROOTS = 12,
};

/* Edges lead from lower to higher numbers. Names sort as their numbers do. */
struct graph {
    struct rules *rules;
    int names;
    guint32 reaches[MOST_NAMES];
    GArray *roots;
};

static struct rule *name_number(struct rules *rules, int number)
{
    char name[16];
    snprintf(name, sizeof name, "n%05d", number);
    return rules_add(rules, name, (struct origin){0});
}

static void join(struct rules *rules, int cause, int effect)
{
    rules_connect(rules, name_number(rules, cause), name_number(rules, effect), (struct origin){0});
}

static struct graph random_graph(GRand *random)
{
    struct graph graph = {rules_new(),
                          g_rand_int_range(random, 2, MOST_NAMES + 1),
                          {0},
                          g_array_new(FALSE, FALSE, sizeof(int))};
    int roots = g_rand_int_range(random, 1, MIN(graph.names, MOST_ROOTS + 1));
    int fan_in = g_rand_int_range(random, 1, 6);
    guint32 effects[MOST_NAMES] = {0};
    for (int name = 0; name < graph.names; name++) {
        name_number(graph.rules, name);
        if (name < roots)
            g_array_append_val(graph.roots, name);
        for (int n = name < roots ? 0 : g_rand_int_range(random, 1, fan_in + 1); n > 0; n--) {
            int cause = g_rand_int_range(random, 0, g_rand_int_range(random, 0, 4) ? roots : name);
            join(graph.rules, cause, name);
            effects[cause] |= 1U << name;
        }
    }
    for (int name = graph.names; name-- > 0;) {
        graph.reaches[name] = 1U << name;
        for (int effect = name + 1; effect < graph.names; effect++)
            graph.reaches[name] |= effects[name] >> effect & 1 ? graph.reaches[effect] : 0;
    }
    return graph;
}

static GHashTable *try_every_set(const struct graph *graph, guint32 seen)
{
    GHashTable *found = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    for (int size = 1; g_hash_table_size(found) == 0; size++)
        for (guint32 set = 1; set < 1U << graph->roots->len; set++) {
            guint32 reached = 0;
            if (__builtin_popcount(set) != size)
                continue;
            for (guint root = 0; root < graph->roots->len; root++)
                reached |= set >> root & 1 ? graph->reaches[root] : 0;
            if (seen & ~reached)
                continue;
            GString *line = g_string_new(NULL);
            for (guint root = 0; root < graph->roots->len; root++)
                if (set >> root & 1)
                    g_string_append_printf(line, "%sn%05u", line->len ? " " : "", root);
            g_hash_table_add(found, g_string_free(line, FALSE));
        }
    return found;
}

Test(explain, equals_a_brute_force_search_on_random_graphs)
{
    int with_ties = 0, with_several_causes = 0;
    for (guint32 seed = 0; seed < 3000; seed++) {
        g_autoptr(GRand) random = g_rand_new_with_seed(seed);
        struct graph graph = random_graph(random);
        g_autoptr(GPtrArray) symptoms = g_ptr_array_new();
        guint32 seen = 0;
        for (int n = g_rand_int_range(random, 1, 16); n > 0; n--) {
            int name = g_rand_int_range(random, seed % 4 ? (int)graph.roots->len : 0, graph.names);
            seen |= 1U << name;
            g_ptr_array_add(symptoms, name_number(graph.rules, name));
        }

        g_autoptr(GHashTable) expected = try_every_set(&graph, seen);
        struct explanations found = explain(graph.rules, symptoms, 100000000, 100000);
        with_ties += found.lines->len > 1;
        with_several_causes += strchr(found.lines->pdata[0], ' ') != NULL;
        bool equal = found.exact && found.complete;
        for (guint i = 0; i < found.lines->len; i++)
            equal &= g_hash_table_remove(expected, found.lines->pdata[i]);
        if (!equal || g_hash_table_size(expected))
            cr_assert_fail("the explanations differ for seed %u", seed);
        g_ptr_array_unref(found.lines);
        g_array_unref(graph.roots);
        rules_free(graph.rules);
    }
    cr_expect(with_ties > 500 && with_several_causes > 500);
}

Test(explain, says_when_it_was_cut_short_and_still_explains_everything)
{
    enum {
        CAUSES = 300,
        SYMPTOMS = 600
    };
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    g_autoptr(GPtrArray) symptoms = g_ptr_array_new();
    struct rules *rules = rules_new();
    for (int symptom = CAUSES; symptom < CAUSES + SYMPTOMS; symptom++) {
        for (int n = 0; n < 6; n++)
            join(rules, g_rand_int_range(random, 0, CAUSES), symptom);
        g_ptr_array_add(symptoms, name_number(rules, symptom));
    }
    struct explanations found = explain(rules, symptoms, 100000, 10);
    cr_expect(!found.exact && !found.complete);
    for (guint i = 0; i < symptoms->len; i++) {
        g_autoptr(GPtrArray) roots = rules_roots(rules, symptoms->pdata[i]);
        bool explained = false;
        for (guint r = 0; r < roots->len; r++)
            explained |= !!strstr(found.lines->pdata[0], ((struct rule *)roots->pdata[r])->name);
        cr_assert(explained);
    }
    g_ptr_array_unref(found.lines);
    rules_free(rules);
}

Test(explain, a_billion_ties_are_cut_at_the_limit)
{
    g_autoptr(GPtrArray) symptoms = g_ptr_array_new();
    struct rules *rules = rules_new();
    for (int symptom = 0; symptom < 90; symptom += 3) {
        join(rules, symptom + 1, symptom);
        join(rules, symptom + 2, symptom);
        g_ptr_array_add(symptoms, name_number(rules, symptom));
    }
    struct explanations found = explain(rules, symptoms, 100000, 50);
    cr_expect(found.exact && !found.complete && found.lines->len == 50);
    g_ptr_array_unref(found.lines);
    rules_free(rules);
}
