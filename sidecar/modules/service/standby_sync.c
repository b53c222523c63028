/*
 * Keeps the standby's node states equal to the acting root's. Both get every report and command,
 * but not in the same order, so whatever changes at either is settled by the acting root's word.
 */
#include "sidecar/modules/diagnosis/node_table.h"
#include "sidecar/modules/service/service.h"
#include "sidecar/overlay/daemon.h"

#define COMPARE_SECONDS 0.25

enum {
    NODES_AT_ONCE = 4096, /* keeps a message within the bus's limit */
    UNSETTLED = 0,
};

struct briefing {
    struct module *module;
    struct tree *tree;
    struct roll *roll;
    GHashTable *settled; /* a node's fingerprint when the twin last heard or spoke of it */
};

static guint fingerprint(const struct roll_node *node)
{
    const guint fields[] = {node->state,
                            node->by_hand,
                            node->checked,
                            (guint)node->offences,
                            (guint)json_object_size(node->harms),
                            node->reason ? g_str_hash(node->reason) : 0};
    guint print = 0;
    for (size_t index = 0; index < G_N_ELEMENTS(fields); index++)
        print = print * 31 + fields[index];
    return print == UNSETTLED ? G_MAXUINT : print;
}

/* Tells whether it had changed. */
static bool settle(const struct briefing *briefing, struct roll_node *node)
{
    void *print = GUINT_TO_POINTER(fingerprint(node));
    if (g_hash_table_lookup(briefing->settled, node) == print)
        return false;
    g_hash_table_insert(briefing->settled, node, print);
    return true;
}

static json_t *describe(const struct roll_node *node)
{
    return json_pack("[i, b, b, i, s?, o?]", node->state, node->by_hand, node->checked,
                     node->offences, node->reason, json_deep_copy(node->harms));
}

static void adopt(struct roll_node *node, json_t *fields)
{
    int state, by_hand, checked, offences;
    json_t *reason, *harms;
    if (json_unpack(fields, "[i, b, b, i, o, o]", &state, &by_hand, &checked, &offences, &reason,
                    &harms) < 0 ||
        state < 0 || state >= NODE_STATES)
        return;
    g_free(node->reason);
    json_decref(node->harms);
    node->state = (enum node_state)state;
    node->by_hand = by_hand;
    node->checked = checked;
    node->offences = offences;
    node->reason = g_strdup(json_string_value(reason));
    node->harms = json_is_object(harms) ? json_deep_copy(harms) : NULL;
}

static void compare(void *state)
{
    const struct briefing *briefing = state;
    if (!tree_twin_keeps_up(briefing->tree))
        return;
    bool acting = module_is_acting(briefing->module);
    const GPtrArray *nodes = briefing->roll->nodes;
    json_auto_t *changed = json_object();
    for (guint index = 0; index < nodes->len && json_object_size(changed) < NODES_AT_ONCE;
         index++) {
        struct roll_node *node = nodes->pdata[index];
        if (settle(briefing, node))
            json_object_set_new(changed, node->name, acting ? describe(node) : json_null());
    }
    if (json_object_size(changed))
        tree_tell_twin(briefing->tree, message_new(acting ? "service.briefing" : "service.doubt",
                                                   json_pack("{s:O}", "nodes", changed)));
}

static enum disposition on_briefing(void *state, const struct message *message)
{
    const struct briefing *briefing = state;
    const char *name;
    json_t *fields;
    json_object_foreach (json_object_get(message->body, "nodes"), name, fields) {
        struct roll_node *node = roll_find(briefing->roll, name);
        if (!node || module_is_acting(briefing->module))
            continue;
        adopt(node, fields);
        settle(briefing, node);
    }
    return MESSAGE_HANDLED;
}

static enum disposition on_doubt(void *state, const struct message *message)
{
    const struct briefing *briefing = state;
    json_t *nodes = json_object_get(message->body, "nodes");
    for (void *each = json_object_iter(nodes); each; each = json_object_iter_next(nodes, each))
        g_hash_table_remove(briefing->settled,
                            roll_find(briefing->roll, json_object_iter_key(each)));
    return MESSAGE_HANDLED;
}

static enum disposition on_new_standby(void *state, const struct message *message G_GNUC_UNUSED)
{
    g_hash_table_remove_all(((struct briefing *)state)->settled);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct briefing *briefing = g_memdup2(module_argument(module), sizeof *briefing);
    briefing->module = module;
    briefing->settled = g_hash_table_new(NULL, NULL);
    module_subscribe(module, "tree.standby", on_new_standby);
    module_subscribe(module, "service.briefing", on_briefing);
    module_subscribe(module, "service.doubt", on_doubt);
    module_timer_start(module_timer_new(module, compare), COMPARE_SECONDS, COMPARE_SECONDS);
    return briefing;
}

static void stop(void *state)
{
    g_hash_table_unref(((struct briefing *)state)->settled);
    g_free(state);
}

int service_brief_standby(struct tree *tree, struct roll *roll, struct problem *problem)
{
    static const struct module_type type = {MODULE_ABI, "briefing", LEVEL_ROOT, start, stop};
    struct briefing given = {.tree = tree, .roll = roll};
    return tree_add_module(tree, &type, &given, problem) ? 0 : -1;
}
