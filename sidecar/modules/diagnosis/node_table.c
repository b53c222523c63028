#include "sidecar/modules/diagnosis/node_table.h"

#include "common/hostlist.h"
#include "diag/text.h"
#include "diag/verdict.h"

enum {
    REPEAT_OFFENCES = 2,
    REASON_LIMIT = 8
};

static void free_node(void *data)
{
    struct roll_node *node = data;
    g_free(node->name);
    g_free(node->reason);
    json_decref(node->harms);
    g_free(node);
}

void roll_init(struct roll *roll, const char *const *names, size_t count)
{
    roll->nodes = g_ptr_array_new_with_free_func(free_node);
    roll->by_name = g_hash_table_new(g_str_hash, g_str_equal);
    for (size_t i = 0; i < count; i++) {
        struct roll_node *node = g_new(struct roll_node, 1);
        *node = (struct roll_node){.name = g_strdup(names[i]), .state = STATE_OFF};
        g_ptr_array_add(roll->nodes, node);
        g_hash_table_insert(roll->by_name, node->name, node);
    }
}

void roll_clear(struct roll *roll)
{
    g_clear_pointer(&roll->by_name, g_hash_table_unref);
    g_clear_pointer(&roll->nodes, g_ptr_array_unref);
}

struct roll_node *roll_find(const struct roll *roll, const char *name)
{
    return name ? g_hash_table_lookup(roll->by_name, name) : NULL;
}

static void set_reason(struct roll_node *node, const char *reason)
{
    g_free(node->reason);
    node->reason = reason ? text_make_printable(g_strdup(reason)) : NULL;
}

void roll_recall(struct roll *roll, const json_t *history)
{
    const char *name;
    const json_t *past;
    json_object_foreach ((json_t *)history, name, past) {
        struct roll_node *node = roll_find(roll, name);
        if (!node)
            continue;
        node->offences = (int)json_whole(past, "offences");
        if (json_flag(past, "faulty")) {
            roll_step(node, EVENT_BROKEN);
            set_reason(node, json_text(past, "reason"));
            node->by_hand = json_flag(past, "by_hand");
        }
    }
}

/* A node that is back at the start gets what its standing verdicts and its probes say. */
void roll_step(struct roll_node *node, enum node_event event)
{
    node->checked = event == EVENT_PROBES_PASSED ||
                    (node->checked && event != EVENT_DOWN && event != EVENT_REPAIRED);
    node->state = node_state_after(node->state, event);
    const char *key;
    const json_t *harm;
    json_object_foreach (node->harms, key, harm)
        node->state = node_state_after_harm(node->state, (enum harm)json_integer_value(harm));
    if (node->checked)
        node->state = node_state_after(node->state, EVENT_PROBES_PASSED);
    if (node->lost_at)
        node->state = node_state_after(node->state, EVENT_DOWN);
    if (node->state <= STATE_INITIALIZED)
        set_reason(node, NULL);
}

void roll_harm(struct roll_node *node, const char *key, enum harm harm, const char *reason)
{
    if (harm == HARM_NONE)
        return;
    if (!node->harms)
        node->harms = json_object();
    json_object_set_new(node->harms, key, json_integer(harm));
    enum node_state before = node->state;
    node->state = node_state_after_harm(before, harm);
    if (node->state != before || before == STATE_OFF)
        set_reason(node, reason);
}

void roll_withdraw(struct roll_node *node, const char *key)
{
    if (json_object_del(node->harms, key) < 0)
        return;
    node->checked = false;
    roll_step(node, EVENT_QUIET);
}

void roll_drain(struct roll_node *node, const char *reason)
{
    roll_step(node, EVENT_BROKEN);
    set_reason(node, reason);
    node->by_hand = true;
}

void roll_repair(struct roll_node *node)
{
    json_object_clear(node->harms);
    node->by_hand = node->shunned = false;
    node->offences = node->charged = 0;
    roll_step(node, EVENT_REPAIRED);
}

bool roll_is_repeat_offender(const struct roll_node *node)
{
    return node->offences >= REPEAT_OFFENCES;
}

int roll_penalty(const struct roll_node *node)
{
    return 2 * (int)node->state + (roll_is_repeat_offender(node) ? 3 : 0);
}

json_t *roll_summary(const GPtrArray *nodes)
{
    json_t *states = json_object(), *reasons = json_array();
    for (int state = NODE_STATES - 1; state >= 0; state--) {
        g_autoptr(GPtrArray) names = g_ptr_array_new();
        for (guint i = 0; i < nodes->len; i++) {
            const struct roll_node *node = nodes->pdata[i];
            if ((int)node->state != state)
                continue;
            g_ptr_array_add(names, node->name);
            if (node->reason && json_array_size(reasons) < REASON_LIMIT)
                json_array_append_new(reasons, json_pack("{ss ss ss}", "node", node->name, "state",
                                                         node_state_name(node->state), "reason",
                                                         node->reason));
        }
        char *folded = hostlist_fold((const char *const *)names->pdata, names->len);
        if (names->len)
            json_object_set_new(states, node_state_name((enum node_state)state),
                                json_pack("{si ss}", "count", (int)names->len, "nodes", folded));
        free(folded);
    }
    return json_pack("{so so}", "states", states, "reasons", reasons);
}
