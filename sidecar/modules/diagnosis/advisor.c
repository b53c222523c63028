#include "common/clock.h"
#include "diag/catalogue.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/advisor_state.h"
#include "sidecar/modules/diagnosis/history.h"

#include <sys/stat.h>

#define JOIN_SECONDS 0.25 /* for other nodes to report the same */
#define LOSS_SECONDS 0.02
#define WATCH_SECONDS 1.0
#define ANSWER_SECONDS 2.0
#define TIMEOUTS_TOGETHER 2 /* nodes lost further apart than this did not share a cause */

static void send_to_node(const struct advisor *advisor, const char *node, const char *type,
                         json_t *body)
{
    const char *path = advisor->module ? tree_node_path(advisor->tree, node) : NULL;
    if (path)
        module_send(advisor->module, path, message_new(type, body));
    else
        json_decref(body);
}

static void deliver(void *advisor, json_t *verdict)
{
    advisor_decide(advisor, verdict);
}

static void withdraw(void *advisor, const json_t *verdict)
{
    advisor_withdraw(advisor, verdict);
}

static void break_tie(void *advisor, const struct rule *probe, const char *node,
                      const char *component)
{
    send_to_node(advisor, node, "probe.run",
                 json_pack("{s[s] ss ss}", "probes", probe->name, "component", component, "purpose",
                           PURPOSE_TIE));
}

static bool expects_more(void *state)
{
    const struct advisor *advisor = state;
    return advisor->module && advisor->fabric && tree_is_examining(advisor->tree);
}

static guint switches_above(void *state, const char *node, struct watched_switch *found)
{
    const struct advisor *advisor = state;
    return advisor->fabric ? fabric_switches_above(advisor->fabric, node, found) : 0;
}

static enum disposition on_verdict(void *advisor, const struct message *message)
{
    advisor_decide(advisor, message->body);
    return MESSAGE_HANDLED;
}

static enum disposition on_withdrawn(void *advisor, const struct message *message)
{
    advisor_withdraw(advisor, message->body);
    return MESSAGE_HANDLED;
}

static enum disposition on_symptoms(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    size_t index;
    const json_t *json;
    struct symptom symptom;
    json_array_foreach (json_object_get(message->body, "symptoms"), index, json)
        if (symptom_from_json(json, &symptom))
            desk_add(advisor->desk, &symptom, JOIN_SECONDS);
    return MESSAGE_HANDLED;
}

bool advisor_sees_repair(const struct advisor *advisor)
{
    const struct steering *steering = &advisor->options.steering;
    return steering->is_repairing && steering->is_repairing(steering->argument);
}

void advisor_note_exit(struct advisor *advisor, const struct message *message)
{
    bool repairing = advisor_sees_repair(advisor);
    repair_crash_note_exit(advisor->crashes, message, repairing);
    if (!repairing)
        recurrences_note_exit(advisor->recurrences, message);
}

static void lose(struct advisor *advisor, struct roll_node *node, bool dead, const char *reason)
{
    struct symptom symptom =
        symptom_make(dead ? "node.dead" : "node.unreachable", SEVERITY_FATAL, NULL);
    /* If word of its end came through, the network was working. */
    if (g_str_has_prefix(reason, "its connections closed"))
        symptom_set(symptom.detail, "closed");
    symptom_set(symptom.source, "watchdog");
    symptom_set(symptom.node, "%s", node->name);
    symptom_set(symptom.evidence, "%s", reason);
    node->lost_at = clock_now();
    roll_step(node, EVENT_DOWN);
    if (advisor->fabric)
        fabric_count_watchers(advisor->fabric,
                              node->lost_at - TIMEOUTS_TOGETHER * advisor->options.node_timeout);
    desk_add(advisor->desk, &symptom, advisor->fabric ? JOIN_SECONDS : LOSS_SECONDS);
}

static enum disposition on_node_verdict(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    struct roll_node *node = roll_find(&advisor->roll, message_text(message, "host"));
    const char *verdict = message_text(message, "verdict");
    bool dead = g_str_equal(verdict, node_verdict_name(NODE_DEAD));
    if (!node)
        return MESSAGE_PASS;
    enum node_state before = node->state;
    if (dead)
        g_hash_table_remove(advisor->unchecked, node);
    if (!node->lost_at && (dead || g_str_equal(verdict, node_verdict_name(NODE_CUT)))) {
        lose(advisor, node, dead, message_text(message, "reason"));
    } else if (node->lost_at && g_str_equal(verdict, node_verdict_name(NODE_ALIVE))) {
        node->lost_at = 0;
        desk_forget_node(advisor->desk, node->name);
        roll_step(node, EVENT_UP);
        advisor_check_node(advisor, node, OCCASION_JOB);
    }
    advisor_note_state(advisor, node, before);
    return MESSAGE_PASS;
}

static json_t *order_check(unsigned occasions)
{
    return json_pack("{si ss}", "occasions", occasions, "purpose", PURPOSE_CHECK);
}

void advisor_check_node(struct advisor *advisor, struct roll_node *node, unsigned occasions)
{
    const struct steering *steering = &advisor->options.steering;
    bool busy = steering->is_busy(steering->argument, node->name);
    send_to_node(advisor, node->name, "probe.run",
                 order_check(OCCASION_STARTUP | (busy ? 0 : occasions)));
}

void advisor_check_nodes(struct advisor *advisor)
{
    for (guint i = 0; i < advisor->roll.nodes->len; i++) {
        struct roll_node *node = advisor->roll.nodes->pdata[i];
        if (tree_verdict(advisor->tree, node->name) == NODE_DEAD)
            continue;
        roll_step(node, EVENT_UP);
        g_hash_table_add(advisor->unchecked, node);
    }
    double longest = 0;
    for (guint i = 0; i < advisor->rules->probes->len; i++) {
        const struct probe *probe = ((struct rule *)advisor->rules->probes->pdata[i])->probe;
        if (probe->occasions & OCCASION_JOB)
            longest = MAX(longest, probe->timeout);
    }
    advisor->check_deadline =
        clock_now() + longest + ANSWER_SECONDS + advisor->options.node_timeout;
    module_send(advisor->module, ADDRESS_ALL, message_new("probe.run", order_check(OCCASION_JOB)));
}

bool advisor_is_checking(const struct advisor *advisor)
{
    return g_hash_table_size(advisor->unchecked) && clock_now() < advisor->check_deadline;
}

static enum disposition on_probes_done(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    struct roll_node *node = roll_find(&advisor->roll, message->host);
    const char *purpose = message_text(message, "purpose");
    size_t index;
    const json_t *result;
    if (node && g_str_equal(purpose, PURPOSE_TIE))
        json_array_foreach (json_object_get(message->body, "results"), index, result)
            desk_probe_result(advisor->desk, node->name, message_text(message, "component"),
                              result);
    if (node && g_str_equal(purpose, PURPOSE_CHECK)) {
        /* What failed has come as a verdict, which keeps the node from being healthy. */
        enum node_state before = node->state;
        roll_step(node, EVENT_PROBES_PASSED);
        if (!g_hash_table_remove(advisor->unchecked, node))
            advisor_note_state(advisor, node, before);
    }
    return MESSAGE_PASS;
}

void advisor_report(struct advisor *advisor, const struct symptom *symptom)
{
    g_autofree char *type = g_strconcat("fault.", symptom->class, NULL);
    send_to_node(advisor, symptom->node, type, symptom_to_json(symptom));
}

static void stamp_file(GString *stamp, const char *path)
{
    struct stat status;
    if (path && stat(path, &status) == 0)
        g_string_append_printf(stamp, "%lld %lld %lld.%ld\n", (long long)status.st_ino,
                               (long long)status.st_size, (long long)status.st_mtim.tv_sec,
                               status.st_mtim.tv_nsec);
}

static char *stamp_files(const struct advisor *advisor)
{
    GString *stamp = g_string_new(NULL);
    stamp_file(stamp, advisor->options.policy);
    stamp_file(stamp, advisor->options.signatures);
    stamp_file(stamp, advisor->options.rules);
    for (guint i = 1; advisor->rules && i < advisor->rules->files->len; i++)
        stamp_file(stamp, advisor->rules->files->pdata[i]);
    return g_string_free(stamp, FALSE);
}

static int check_signatures(const char *path, struct problem *problem)
{
    struct catalogue *catalogue = path ? catalogue_load(path, problem) : NULL;
    int status = path && !catalogue ? -1 : 0;
    catalogue_free(catalogue);
    return status;
}

/* All or nothing. */
static int read_files(struct advisor *advisor, struct problem *problem)
{
    struct rules *rules = rules_load(advisor->options.rules, problem);
    struct policy *policy = rules ? policy_load(advisor->options.policy, rules, problem) : NULL;
    if (!policy || check_signatures(advisor->options.signatures, problem) < 0) {
        policy_free(policy);
        rules_free(rules);
        return -1;
    }
    if (advisor->desk)
        desk_set_rules(advisor->desk, rules);
    rules_free(advisor->rules);
    policy_free(advisor->policy);
    advisor->rules = rules;
    advisor->policy = policy;
    return 0;
}

void advisor_send_reload(struct advisor *advisor)
{
    json_t *body = json_pack("{so}", "confirmations", json_deep_copy(advisor->confirmations));
    module_send(advisor->module, ADDRESS_ALL, message_new("diagnosis.reload", body));
}

static void watch_files(void *state)
{
    struct advisor *advisor = state;
    g_autofree char *before = advisor->files_stamp;
    advisor->files_stamp = stamp_files(advisor);
    if (g_str_equal(before, advisor->files_stamp))
        return;
    struct problem problem;
    if (read_files(advisor, &problem) < 0) {
        problem_describe(&problem, "the former rules stay in force: %s", problem.text);
        advisor->options.outbox.warn(problem.text);
        return;
    }
    advisor_send_reload(advisor);
    advisor->options.steering.announce(advisor->options.steering.argument, "rules reloaded");
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct advisor *advisor = module_argument(module);
    const struct advisor_options *options = &advisor->options;
    advisor->module = module;
    module_subscribe(module, "diagnosis.verdict", on_verdict);
    module_subscribe(module, "diagnosis.withdrawn", on_withdrawn);
    module_subscribe(module, "diagnosis.symptoms", on_symptoms);
    module_subscribe(module, "probe.done", on_probes_done);
    module_subscribe(module, "tree.verdict", on_node_verdict);
    advisor_subscribe_requests(module);
    if (options->rules || options->policy || options->signatures)
        module_timer_start(module_timer_new(module, watch_files), WATCH_SECONDS, WATCH_SECONDS);
    return advisor;
}

static void stop(void *state)
{
    ((struct advisor *)state)->module = NULL;
}

int advisor_attach(struct advisor *advisor, struct tree *tree, struct problem *problem)
{
    static const struct module_type type = {MODULE_ABI, "advisor", LEVEL_ROOT, start, stop};
    advisor->tree = tree;
    return tree_add_module(tree, &type, advisor, problem) ? 0 : -1;
}

static void set_escaped(json_t *config, const char *key, const char *text)
{
    json_object_set_new(config, key, json_from_path(text ? text : ""));
}

json_t *advisor_node_config(const struct advisor *advisor)
{
    json_t *config = json_pack("{so}", "confirmations", json_deep_copy(advisor->confirmations));
    g_autofree char *workdir = g_get_current_dir();
    set_escaped(config, "rules", advisor->options.rules);
    set_escaped(config, "store", advisor->options.store);
    set_escaped(config, "workdir", workdir);
    set_escaped(config, "root", g_get_host_name());
    return config;
}

void advisor_recall(struct advisor *advisor, bool with_nodes)
{
    const char *path = advisor->options.outbox.history;
    if (!path)
        return;
    struct problem problem = {""};
    struct history *history = history_open(path, false, &problem);
    json_auto_t *nodes = history && with_nodes ? history_nodes(history, &problem) : NULL;
    json_auto_t *confirmations = history ? history_confirmations(history, &problem) : NULL;
    history_close(history);
    roll_recall(&advisor->roll, nodes);
    json_object_update(advisor->confirmations, confirmations);
    if (problem.text[0]) {
        problem_describe(&problem, "earlier faults are not known: %s", problem.text);
        advisor->options.outbox.warn(problem.text);
    }
}

struct advisor *advisor_open(struct event_base *base, const struct advisor_options *options,
                             struct problem *problem)
{
    struct advisor *advisor = g_new(struct advisor, 1);
    *advisor = (struct advisor){.options = *options,
                                .confirmations = json_object(),
                                .recurrences = recurrences_new(),
                                .crashes = json_object(),
                                .outbox = outbox_new(base, &options->outbox),
                                .unchecked = g_hash_table_new(NULL, NULL)};
    roll_init(&advisor->roll, options->nodes, options->node_count);
    if (read_files(advisor, problem) < 0 ||
        (options->topology && !(advisor->topology = topology_load(options->topology, problem)))) {
        advisor_close(advisor);
        return NULL;
    }
    advisor->files_stamp = stamp_files(advisor);
    if (advisor->topology)
        advisor->fabric = fabric_new(advisor->topology, &advisor->roll);
    struct desk_owner owner = {advisor,   true,         deliver,       withdraw,
                               break_tie, expects_more, switches_above};
    advisor->desk = desk_new(base, advisor->rules, owner);
    desk_set_confirmations(advisor->desk, advisor->confirmations);
    advisor_recall(advisor, true);
    return advisor;
}

void advisor_close(struct advisor *advisor)
{
    if (!advisor)
        return;
    if (advisor->desk)
        desk_review(advisor->desk); /* what ended the job must not miss the history */
    outbox_close(advisor->outbox);
    desk_free(advisor->desk);
    fabric_free(advisor->fabric);
    g_clear_pointer(&advisor->topology, topology_free);
    recurrences_free(advisor->recurrences);
    json_decref(advisor->crashes);
    roll_clear(&advisor->roll);
    policy_free(advisor->policy);
    rules_free(advisor->rules);
    json_decref(advisor->confirmations);
    g_hash_table_unref(advisor->unchecked);
    g_free(advisor->files_stamp);
    g_free(advisor);
}

struct roll *advisor_roll(struct advisor *advisor)
{
    return &advisor->roll;
}

const struct topology *advisor_topology(const struct advisor *advisor)
{
    return advisor->topology;
}
