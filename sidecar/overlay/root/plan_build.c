/* Building a plan from a list of hosts. */
#include "sidecar/bus/path.h"
#include "sidecar/overlay/root/plan.h"

static size_t capacity(size_t fanout, unsigned depth)
{
    size_t nodes = 1;
    while (depth-- > 0)
        nodes *= fanout;
    return nodes;
}

static unsigned depth_for(size_t node_count, size_t fanout)
{
    unsigned depth = 1;
    while (capacity(fanout, depth) < node_count)
        depth++;
    return depth;
}

unsigned plan_choose_fanout(size_t node_count)
{
    unsigned depth = depth_for(node_count, PLAN_MAX_FANOUT), fanout = 2;
    while (capacity(fanout, depth) < node_count)
        fanout++;
    return fanout;
}

static void free_enclave(void *argument)
{
    struct enclave *enclave = argument;
    g_ptr_array_unref(enclave->enclaves);
    g_ptr_array_unref(enclave->nodes);
    g_ptr_array_unref(enclave->masters);
    json_decref(enclave->policy);
    g_free(enclave->path);
    g_free(enclave);
}

static void free_node(void *argument)
{
    struct plan_node *node = argument;
    g_ptr_array_unref(node->mastered);
    g_free(node->name);
    g_free(node->path);
    g_free(node);
}

static char *path_below(const struct enclave *parent, const char *name)
{
    return g_strconcat(parent ? parent->path : "", "/", name, NULL);
}

static struct enclave *get_enclave(struct plan *plan, struct enclave *parent, const char *name)
{
    g_autofree char *path = path_below(parent, name);
    struct enclave *enclave = g_hash_table_lookup(plan->enclaves_by_path, path);
    if (enclave)
        return enclave;
    enclave = g_new(struct enclave, 1);
    *enclave = (struct enclave){
        .path = g_steal_pointer(&path),
        .parent = parent,
        .enclaves = g_ptr_array_new(),
        .nodes = g_ptr_array_new(),
        .masters = g_ptr_array_new(),
        .policy = json_object(),
    };
    g_hash_table_insert(plan->enclaves_by_path, enclave->path, enclave);
    if (parent)
        g_ptr_array_add(parent->enclaves, enclave);
    return enclave;
}

static int check_name(const char *kind, const char *name, struct problem *problem)
{
    if (path_name_is_valid(name))
        return 0;
    g_autofree char *shown = g_strescape(name, NULL);
    return problem_set(problem,
                       "\"%.100s\" cannot name %s: use up to %d letters, digits and _-.+, "
                       "beginning with a letter or digit",
                       shown, kind, PATH_MAX_NAME);
}

static int add_host(struct plan *plan, const struct tree_host *host, struct problem *problem)
{
    if (check_name("a host", host->name, problem) < 0)
        return -1;
    if (g_hash_table_contains(plan->nodes_by_name, host->name))
        return problem_set(problem, "the host %s is listed twice", host->name);
    g_auto(GStrv) names = g_strsplit(host->enclave ? host->enclave : "", "/", -1);
    struct enclave *enclave = plan->root;
    int depth = 0;
    for (char **name = names; *name; name++) {
        if (**name == '\0')
            continue;
        if (check_name("an enclave", *name, problem) < 0)
            return -1;
        if (++depth > PLAN_MAX_DEPTH)
            return problem_set(problem, "enclaves nest more than %d deep", PLAN_MAX_DEPTH);
        enclave = get_enclave(plan, enclave, *name);
    }
    struct plan_node *node = g_new(struct plan_node, 1);
    *node = (struct plan_node){.name = g_strdup(host->name), .mastered = g_ptr_array_new()};
    g_hash_table_insert(plan->nodes_by_name, node->name, node);
    g_ptr_array_add(enclave->nodes, node);
    return 0;
}

static struct enclave *add_group(struct plan *plan, struct enclave *parent, unsigned *number)
{
    for (;;) {
        g_autofree char *name = g_strdup_printf("g%u", (*number)++);
        g_autofree char *path = path_below(parent, name);
        if (!g_hash_table_contains(plan->enclaves_by_path, path))
            return get_enclave(plan, parent, name);
    }
}

/* Only nodes move down: an enclave that the user named keeps its path. */
static void split(struct plan *plan, struct enclave *enclave)
{
    size_t count = enclave->nodes->len;
    if (count <= plan->fanout)
        return;
    size_t each = capacity(plan->fanout, depth_for(count, plan->fanout) - 1);
    size_t groups = (count + each - 1) / each;
    unsigned number = 0;
    for (size_t group = 0; group < groups; group++) {
        struct enclave *part = add_group(plan, enclave, &number);
        for (size_t index = count * group / groups; index < count * (group + 1) / groups; index++)
            g_ptr_array_add(part->nodes, enclave->nodes->pdata[index]);
    }
    g_ptr_array_set_size(enclave->nodes, 0);
}

static int arrange(struct plan *plan, struct enclave *enclave, struct problem *problem)
{
    split(plan, enclave);
    enclave->begin = plan->nodes->len;
    for (guint index = 0; index < enclave->nodes->len; index++) {
        struct plan_node *node = enclave->nodes->pdata[index];
        node->enclave = enclave;
        node->path = path_below(enclave, node->name);
        node->index = plan->nodes->len;
        g_ptr_array_add(plan->nodes, node);
        if (g_hash_table_contains(plan->enclaves_by_path, node->path))
            return problem_set(problem, "%s is both a host and an enclave", node->path);
    }
    for (guint index = 0; index < enclave->enclaves->len; index++)
        if (arrange(plan, enclave->enclaves->pdata[index], problem) < 0)
            return -1;
    enclave->end = plan->nodes->len;
    enclave->living = enclave->end - enclave->begin;
    return 0;
}

static int set_policies(struct plan *plan, const json_t *policies, struct problem *problem)
{
    const char *path;
    json_t *policy;
    json_object_foreach ((json_t *)policies, path, policy) {
        struct enclave *enclave = plan_find_enclave(plan, path);
        if (!enclave)
            return problem_set(problem, "there is a policy for \"%s\", but no such enclave", path);
        if (plan_patch_policy(plan, enclave, policy, problem) < 0)
            return -1;
    }
    return 0;
}

static int build(struct plan *plan, const struct tree_options *options, struct problem *problem)
{
    const char *name = options->name ? options->name : "job";
    if (options->host_count == 0)
        return problem_set(problem, "a tree needs at least one host");
    if (options->fanout == 1)
        return problem_set(problem, "the fan-out must be at least 2");
    if (check_name("the root enclave", name, problem) < 0)
        return -1;
    plan->fanout = options->fanout ? options->fanout : plan_choose_fanout(options->host_count);
    plan->root = get_enclave(plan, NULL, name);
    for (size_t index = 0; index < options->host_count; index++)
        if (add_host(plan, &options->hosts[index], problem) < 0)
            return -1;
    if (arrange(plan, plan->root, problem) < 0)
        return -1;
    for (guint index = 0; index < plan->nodes->len; index++)
        plan_set_liveness(plan, plan->nodes->pdata[index], NODE_STARTING);
    return set_policies(plan, options->policies, problem);
}

struct plan *plan_new(const struct tree_options *options, struct problem *problem)
{
    struct plan *plan = g_new(struct plan, 1);
    *plan = (struct plan){
        .nodes = g_ptr_array_new(),
        .nodes_by_name = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_node),
        .enclaves_by_path = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_enclave),
        .has_standby = options->standing && options->standing->other_root,
        .changed = g_ptr_array_new(),
    };
    if (build(plan, options, problem) == 0)
        return plan;
    plan_free(plan);
    return NULL;
}

void plan_free(struct plan *plan)
{
    if (!plan)
        return;
    g_ptr_array_unref(plan->nodes);
    g_ptr_array_unref(plan->changed);
    g_hash_table_unref(plan->nodes_by_name);
    g_hash_table_unref(plan->enclaves_by_path);
    g_free(plan);
}
