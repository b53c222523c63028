/* From a verdict to a decision. */
#include "common/clock.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/advisor_state.h"

void advisor_note_state(struct advisor *advisor, const struct roll_node *node,
                        enum node_state before)
{
    const struct steering *steering = &advisor->options.steering;
    if (node->state != before)
        steering->state_changed(steering->argument, node);
}

static struct roll_node *node_at(const struct advisor *advisor, const json_t *verdict, size_t index)
{
    const json_t *name = json_array_get(json_object_get(verdict, "nodes"), index);
    return roll_find(&advisor->roll, json_string_value(name));
}

static size_t count_nodes(const json_t *verdict)
{
    return json_array_size(json_object_get(verdict, "nodes"));
}

static json_t *assess_network(const struct advisor *advisor, json_t *verdict)
{
    const struct steering *steering = &advisor->options.steering;
    if (!advisor->fabric || !json_flag(verdict, "shared"))
        return NULL;
    g_autoptr(GPtrArray) busy = g_ptr_array_new();
    for (guint i = 0; i < advisor->roll.nodes->len; i++) {
        const struct roll_node *node = advisor->roll.nodes->pdata[i];
        if (steering->is_busy(steering->argument, node->name))
            g_ptr_array_add(busy, node->name);
    }
    return fabric_assess(advisor->fabric, advisor->rules, verdict,
                         (struct node_set){(const char *const *)busy->pdata, busy->len},
                         advisor->options.network_share);
}

static void harm_node(struct advisor *advisor, struct roll_node *node, const char *key,
                      enum harm harm, const char *reason)
{
    if (!node)
        return;
    enum node_state before = node->state;
    roll_harm(node, key, harm, reason);
    advisor_note_state(advisor, node, before);
}

/* A node's own fault counts against it once a job, and twice if it was grave and left it running.
 */
static void charge(const struct advisor *advisor, json_t *verdict)
{
    enum scope scope = SCOPE_NODE;
    scope_parse(json_text(verdict, "scope"), &scope);
    struct roll_node *node = node_at(advisor, verdict, 0);
    enum harm harm = verdict_harm(verdict);
    bool found_by_check = g_hash_table_contains(advisor->unchecked, node);
    if (!node || scope > SCOPE_COMPONENT || harm == HARM_NONE || found_by_check)
        return;
    int due = harm >= HARM_SEVERE && !node->lost_at ? 2 : 1;
    if (due > node->charged)
        json_object_set_new(verdict, "offence", json_integer(due - node->charged));
    node->charged = MAX(node->charged, due);
}

static void gather_facts(struct advisor *advisor, const json_t *verdict, double facts[FACTS])
{
    const struct steering *steering = &advisor->options.steering;
    facts[FACT_ALIVE] = true;
    for (size_t i = 0; i < count_nodes(verdict); i++) {
        const struct roll_node *node = node_at(advisor, verdict, i);
        if (node && node->lost_at)
            facts[FACT_ALIVE] = false;
        if (node && steering->is_busy(steering->argument, node->name))
            facts[FACT_BUSY] = true;
    }
    facts[FACT_HARM] = verdict_harm(verdict);
    facts[FACT_ROOM] =
        !facts[FACT_BUSY] ||
        steering->fits_without(steering->argument, json_object_get(verdict, "nodes"));
    facts[FACT_RANK] = json_array_size(json_object_get(verdict, "ranks")) > 0;
    facts[FACT_KILLED] = verdict_ended_a_rank(verdict);
    facts[FACT_SLOWDOWN] = json_number(verdict, "slowdown");
    recurrences_count(advisor->recurrences, verdict, facts);
}

static double last_symptom_time(const json_t *verdict)
{
    double last = 0;
    size_t index;
    const json_t *evidence;
    json_array_foreach (json_object_get(verdict, "evidence"), index, evidence)
        last = MAX(last, json_number(evidence, "time"));
    return last;
}

static void count_confirmation(struct advisor *advisor, const char *cause)
{
    json_int_t count = json_whole(advisor->confirmations, cause);
    json_object_set_new(advisor->confirmations, cause, json_integer(count + 1));
}

void advisor_decide(struct advisor *advisor, const json_t *given)
{
    json_auto_t *verdict = json_deep_copy(given);
    const struct steering *steering = &advisor->options.steering;
    repair_crash_correct(advisor->crashes, advisor->rules, verdict, advisor_sees_repair(advisor));
    g_autofree char *key = verdict_key(given);
    json_auto_t *graded = assess_network(advisor, verdict);
    g_autofree char *reason = verdict_summary(verdict);
    for (size_t i = 0; i < count_nodes(verdict); i++)
        harm_node(advisor, node_at(advisor, verdict, i), key, verdict_harm(verdict), reason);
    /* Others than its own nodes suffer only from a fault between the switches. */
    if (g_str_equal(json_text(verdict, "scope"), scope_name(SCOPE_FABRIC))) {
        const char *name;
        const json_t *harm;
        json_object_foreach (graded, name, harm)
            harm_node(advisor, roll_find(&advisor->roll, name), key,
                      (enum harm)json_integer_value(harm), reason);
    }
    charge(advisor, verdict);

    struct decision decision = {ACTION_NOTE, "not trusted"};
    if (json_flag(verdict, "trusted")) {
        double facts[FACTS] = {0};
        gather_facts(advisor, verdict, facts);
        decision = policy_decide(advisor->policy, json_text(verdict, "cause"), facts);
        json_object_set_new(verdict, "times", json_integer((json_int_t)facts[FACT_TIMES]));
    }
    json_object_del(verdict, "shared");
    json_set_text(verdict, "job", advisor->options.job);
    json_set_text(verdict, "action", action_name(decision.action));
    json_set_text(verdict, "policy", decision.rule);
    json_object_set_new(verdict, "time", json_real(clock_wall()));
    json_object_set_new(verdict, "seconds",
                        json_real(MAX(clock_wall() - last_symptom_time(verdict), 0)));
    steering->act(steering->argument, decision.action, verdict);

    if (json_flag(verdict, "confirmed"))
        count_confirmation(advisor, json_text(verdict, "cause"));
    outbox_post(advisor->outbox, verdict, !advisor->module || module_is_acting(advisor->module));
    if (advisor->module)
        module_publish(advisor->module, message_new("diagnosis.decided", json_incref(verdict)));
}

static void relieve(struct advisor *advisor, struct roll_node *node, const char *key)
{
    if (!node)
        return;
    enum node_state before = node->state;
    roll_withdraw(node, key);
    advisor_note_state(advisor, node, before);
    if (node->state == STATE_INITIALIZED && before != STATE_INITIALIZED)
        advisor_check_node(advisor, node, OCCASION_JOB);
}

void advisor_withdraw(struct advisor *advisor, const json_t *verdict)
{
    g_autofree char *key = verdict_key(verdict);
    if (g_str_equal(json_text(verdict, "scope"), scope_name(SCOPE_FABRIC)))
        for (guint i = 0; i < advisor->roll.nodes->len; i++)
            relieve(advisor, advisor->roll.nodes->pdata[i], key);
    else
        for (size_t i = 0; i < count_nodes(verdict); i++)
            relieve(advisor, node_at(advisor, verdict, i), key);
}
