#include "sidecar/modules/diagnosis/fabric.h"

#include "diag/verdict.h"

#include <math.h>

struct fabric {
    const struct topology *topology;
    const struct roll *roll;
    GHashTable *uplines;  /* a node's own switch -> GPtrArray of it and those above */
    GHashTable *watchers; /* a switch -> how many */
    bool counted;
    double forgotten_before;
};

static void free_array(void *array)
{
    g_ptr_array_unref(array);
}

struct fabric *fabric_new(const struct topology *topology, const struct roll *roll)
{
    struct fabric *fabric = g_new(struct fabric, 1);
    *fabric =
        (struct fabric){.topology = topology,
                        .roll = roll,
                        .uplines = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_array),
                        .watchers = g_hash_table_new(g_str_hash, g_str_equal)};
    return fabric;
}

void fabric_free(struct fabric *fabric)
{
    if (!fabric)
        return;
    g_hash_table_unref(fabric->uplines);
    g_hash_table_unref(fabric->watchers);
    g_free(fabric);
}

/* It ends at a switch with several parents, since the loss of one of those cuts nobody off. */
static const GPtrArray *upline_of(struct fabric *fabric, const struct roll_node *node)
{
    if (!node || (node->lost_at && node->lost_at < fabric->forgotten_before))
        return NULL;
    const char *name = topology_domain(fabric->topology, node->name, DOMAIN_SWITCH);
    GPtrArray *upline = name ? g_hash_table_lookup(fabric->uplines, name) : NULL;
    if (upline || !name)
        return upline;
    g_hash_table_insert(fabric->uplines, (char *)name, upline = g_ptr_array_new());
    while (name && upline->len < SWITCH_LEVELS) {
        g_ptr_array_add(upline, (char *)name);
        g_autoptr(GPtrArray) parents = topology_parents(fabric->topology, name);
        name = parents->len == 1 ? parents->pdata[0] : NULL;
    }
    return upline;
}

void fabric_count_watchers(struct fabric *fabric, double time)
{
    fabric->forgotten_before = time;
    fabric->counted = false;
}

static guint watchers_of(const struct fabric *fabric, const char *name)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(fabric->watchers, name));
}

static void count(struct fabric *fabric)
{
    g_hash_table_remove_all(fabric->watchers);
    for (guint i = 0; i < fabric->roll->nodes->len; i++) {
        const GPtrArray *upline = upline_of(fabric, fabric->roll->nodes->pdata[i]);
        for (guint level = 0; upline && level < upline->len; level++)
            g_hash_table_insert(fabric->watchers, upline->pdata[level],
                                GUINT_TO_POINTER(watchers_of(fabric, upline->pdata[level]) + 1));
    }
    fabric->counted = true;
}

guint fabric_switches_above(struct fabric *fabric, const char *node,
                            struct watched_switch found[SWITCH_LEVELS])
{
    if (!fabric->counted)
        count(fabric);
    const GPtrArray *upline = upline_of(fabric, roll_find(fabric->roll, node));
    for (guint level = 0; upline && level < upline->len; level++)
        found[level] = (struct watched_switch){upline->pdata[level],
                                               watchers_of(fabric, upline->pdata[level])};
    return upline ? upline->len : 0;
}

static double capacity_left(const struct rules *rules, const json_t *verdict)
{
    double capacity = 1;
    size_t index;
    const json_t *evidence;
    json_array_foreach (json_object_get(verdict, "evidence"), index, evidence) {
        const struct rule *seen =
            rules_resolve(rules, json_text(evidence, "class"), json_text(evidence, "detail"));
        capacity = fmin(capacity, seen ? seen->capacity : 1);
    }
    return capacity;
}

static json_t *grade_nodes(const struct influence *influence, bool blames_worst, json_t *verdict)
{
    static const enum harm harm_of[GRADES] = {HARM_NONE, HARM_MODERATE, HARM_SEVERE, HARM_FATAL};
    json_t *harms = json_object(), *grades = json_object();
    for (int grade = GRADE_MODERATE; grade < GRADES; grade++) {
        const GPtrArray *nodes = influence->nodes[grade];
        json_auto_t *names = json_array();
        for (guint i = 0; i < nodes->len; i++) {
            json_array_append_new(names, json_string(nodes->pdata[i]));
            json_object_set_new(harms, nodes->pdata[i], json_integer(harm_of[grade]));
        }
        if (nodes->len == 0)
            continue;
        g_autofree char *folded = fold_names(names);
        json_set_text(grades, grade_names[grade], folded);
        if (blames_worst) {
            json_object_set(verdict, "nodes", names);
            json_set_text(verdict, "harm", harm_name(harm_of[grade]));
        }
    }
    json_object_set_new(verdict, "influence", grades);
    return harms;
}

json_t *fabric_assess(const struct fabric *fabric, const struct rules *rules, json_t *verdict,
                      struct node_set busy, double network_share)
{
    enum scope scope = SCOPE_NODE;
    scope_parse(json_text(verdict, "scope"), &scope);
    struct network_fault fault = {.capacity = capacity_left(rules, verdict)};
    bool own_links = scope < SCOPE_SWITCH;
    if (fault.capacity == 1 || scope == SCOPE_SERVER || (own_links && fault.capacity == 0) ||
        !json_flag(verdict, "trusted"))
        return NULL;
    const char *node = json_string_value(json_array_get(json_object_get(verdict, "nodes"), 0));
    g_auto(GStrv) ends =
        g_strsplit(own_links && node ? node : json_text(verdict, "component"), ",", 2);
    fault.name = ends[0] ? ends[0] : "";
    fault.peer = ends[0] ? ends[1] : NULL;

    g_autofree const char **names = g_new(const char *, fabric->roll->nodes->len + 1);
    struct node_set all = {names, 0};
    for (guint i = 0; i < fabric->roll->nodes->len; i++)
        names[all.count++] = ((struct roll_node *)fabric->roll->nodes->pdata[i])->name;
    struct problem problem;
    struct influence *influence = topology_influence(fabric->topology, &fault, 1, all, &problem);
    if (!influence) {
        if (scope == SCOPE_FABRIC)
            json_set_text(verdict, "advice", problem.text);
        return NULL;
    }
    if (scope == SCOPE_FABRIC)
        json_object_set_new(verdict, "nodes", json_array());
    json_t *harms = grade_nodes(influence, scope == SCOPE_FABRIC, verdict);
    influence_free(influence);

    if (busy.count && (influence = topology_influence(fabric->topology, &fault, 1, busy, NULL))) {
        double slowdown = 100 * (influence_slowdown(influence, network_share) - 1);
        if (isfinite(slowdown))
            json_object_set_new(verdict, "slowdown", json_real(slowdown));
        influence_free(influence);
    }
    return harms;
}
