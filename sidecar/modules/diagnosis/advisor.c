#include "common/clock.h"
#include "diag/catalogue.h"
#include "diag/verdict.h"
#include "sidecar/messages/tree.h"
#include "sidecar/modules/diagnosis/advisor_state.h"
#include "sidecar/modules/diagnosis/history.h"

#include <sys/stat.h>

#define JOIN_SECONDS 0.25 /* for other nodes to report the same */
#define LOSS_SECONDS 0.02
#define WATCH_SECONDS 1.0
#define ANSWER_SECONDS 2.0
#define TIMEOUTS_TOGETHER 2 /* nodes lost further apart than this did not share a cause */

void advisor_send(const struct advisor *advisor, const char *node, struct message *message)
{
    const char *path = advisor->module ? tree_node_path(advisor->tree, node) : NULL;
    if (path)
        send_or_warn(advisor->module, path, message);
    else
        message_unref(message);
}

static void deliver(void *advisor, const struct verdict *verdict)
{
    advisor_decide(advisor, verdict);
}

static void withdraw(void *advisor, const struct verdict *verdict)
{
    advisor_withdraw(advisor, verdict);
}

static void break_tie(void *advisor, const struct rule *probe, const char *node,
                      const char *component)
{
    json_auto_t *probes = json_pack("[s]", probe->name);
    struct probe_run order = {.probes = probes, .component = component, .purpose = PURPOSE_TIE};
    advisor_send(advisor, node, probe_run_encode(&order));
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
    g_autoptr(Verdict) verdict = verdict_from_json(message->body);
    if (verdict)
        advisor_decide(advisor, verdict);
    else
        codec_refuse();
    return MESSAGE_HANDLED;
}

static enum disposition on_withdrawn(void *advisor, const struct message *message)
{
    g_autoptr(Verdict) verdict = verdict_from_json(message->body);
    if (verdict)
        advisor_withdraw(advisor, verdict);
    else
        codec_refuse();
    return MESSAGE_HANDLED;
}

static enum disposition on_symptoms(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    struct diagnosis_symptoms report;
    if (!diagnosis_symptoms_decode(message, &report))
        return MESSAGE_HANDLED;
    size_t index;
    const json_t *json;
    struct symptom symptom;
    json_array_foreach (report.symptoms, index, json)
        if (symptom_from_json(json, &symptom))
            correlator_add(advisor->correlator, &symptom, JOIN_SECONDS);
        else
            codec_refuse();
    return MESSAGE_HANDLED;
}

bool advisor_sees_repair(const struct advisor *advisor)
{
    const struct job_hooks *hooks = &advisor->options.hooks;
    return hooks->is_repairing && hooks->is_repairing(hooks->argument);
}

void advisor_note_exit(struct advisor *advisor, const struct message *message)
{
    struct rank_exit exit;
    if (!rank_exit_decode(message, &exit))
        return;
    bool repairing = advisor_sees_repair(advisor);
    repair_crash_note_exit(advisor->crashes, message->host, &exit, repairing);
    if (!repairing)
        recurrences_note_exit(advisor->recurrences, message->host, &exit);
}

static void lose(struct advisor *advisor, struct node_record *node, bool dead,
                 const struct tree_liveness *change)
{
    struct symptom symptom =
        symptom_make(dead ? "node.dead" : "node.unreachable", SEVERITY_FATAL, NULL);
    /* A connection that was closed, and did not time out, shows that the network works. */
    if (change->closed)
        symptom_set(symptom.detail, "closed");
    symptom_set(symptom.source, "watchdog");
    symptom_set(symptom.node, "%s", node->name);
    symptom_set(symptom.evidence, "%s", change->reason);
    node->lost_at = clock_now();
    node_record_step(node, EVENT_DOWN);
    if (advisor->fabric)
        fabric_count_watchers(advisor->fabric,
                              node->lost_at - TIMEOUTS_TOGETHER * advisor->options.node_timeout);
    correlator_add(advisor->correlator, &symptom, advisor->fabric ? JOIN_SECONDS : LOSS_SECONDS);
}

static enum disposition on_liveness(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    struct tree_liveness change;
    if (!tree_liveness_decode(message, &change))
        return MESSAGE_PASS;
    struct node_record *node = node_table_find(&advisor->table, change.host);
    bool dead = g_str_equal(change.verdict, node_verdict_name(NODE_DEAD));
    if (!node)
        return MESSAGE_PASS;
    enum node_state before = node->state;
    if (dead)
        g_hash_table_remove(advisor->unchecked, node);
    if (!node->lost_at && (dead || g_str_equal(change.verdict, node_verdict_name(NODE_CUT)))) {
        lose(advisor, node, dead, &change);
    } else if (node->lost_at && g_str_equal(change.verdict, node_verdict_name(NODE_ALIVE))) {
        node->lost_at = 0;
        correlator_forget_node(advisor->correlator, node->name);
        node_record_step(node, EVENT_UP);
        advisor_check_node(advisor, node, OCCASION_JOB);
    }
    advisor_note_state(advisor, node, before);
    return MESSAGE_PASS;
}

static struct message *order_check(unsigned occasions)
{
    return probe_run_encode(
        &(struct probe_run){.occasions = (int)occasions, .purpose = PURPOSE_CHECK});
}

void advisor_check_node(struct advisor *advisor, struct node_record *node, unsigned occasions)
{
    const struct job_hooks *hooks = &advisor->options.hooks;
    bool busy = hooks->is_busy(hooks->argument, node->name);
    advisor_send(advisor, node->name, order_check(OCCASION_STARTUP | (busy ? 0 : occasions)));
}

void advisor_check_nodes(struct advisor *advisor)
{
    for (guint i = 0; i < advisor->table.nodes->len; i++) {
        struct node_record *node = advisor->table.nodes->pdata[i];
        if (tree_verdict(advisor->tree, node->name) == NODE_DEAD)
            continue;
        node_record_step(node, EVENT_UP);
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
    send_or_warn(advisor->module, ADDRESS_ALL, order_check(OCCASION_JOB));
}

bool advisor_is_checking(const struct advisor *advisor)
{
    return g_hash_table_size(advisor->unchecked) && clock_now() < advisor->check_deadline;
}

static enum disposition on_probes_done(void *state, const struct message *message)
{
    struct advisor *advisor = state;
    struct node_record *node = node_table_find(&advisor->table, message->host);
    struct probe_done done;
    if (!probe_done_decode(message, &done))
        return MESSAGE_PASS;
    size_t index;
    const json_t *result;
    if (node && g_str_equal(done.purpose, PURPOSE_TIE))
        json_array_foreach (done.results, index, result)
            correlator_probe_result(advisor->correlator, node->name, done.component, result);
    if (node && g_str_equal(done.purpose, PURPOSE_CHECK)) {
        /*
         * The results need no reading. A node sends the verdict on a failed probe ahead of this
         * answer, and the harm of that verdict outweighs this event.
         */
        enum node_state before = node->state;
        node_record_step(node, EVENT_PROBES_PASSED);
        if (!g_hash_table_remove(advisor->unchecked, node))
            advisor_note_state(advisor, node, before);
    }
    return MESSAGE_PASS;
}

void advisor_report(struct advisor *advisor, const struct symptom *symptom)
{
    g_autofree char *type = g_strconcat("fault.", symptom->class, NULL);
    advisor_send(advisor, symptom->node, message_new(type, symptom_to_json(symptom)));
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
    if (advisor->correlator)
        correlator_set_rules(advisor->correlator, rules);
    rules_free(advisor->rules);
    policy_free(advisor->policy);
    advisor->rules = rules;
    advisor->policy = policy;
    return 0;
}

void advisor_send_reload(struct advisor *advisor)
{
    json_auto_t *confirmations = json_deep_copy(advisor->confirmations);
    send_or_warn(advisor->module, ADDRESS_ALL,
                 diagnosis_reload_encode(&(struct diagnosis_reload){confirmations}));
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
        advisor->options.sink.warn(problem.text);
        return;
    }
    advisor_send_reload(advisor);
    advisor->options.hooks.announce(advisor->options.hooks.argument, "rules reloaded");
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
    module_subscribe(module, "tree.verdict", on_liveness);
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

void advisor_read_history(struct advisor *advisor, bool with_nodes)
{
    const char *path = advisor->options.sink.history;
    if (!path)
        return;
    struct problem problem = {""};
    struct history *history = history_open(path, false, &problem);
    json_auto_t *nodes = history && with_nodes ? history_nodes(history, &problem) : NULL;
    json_auto_t *confirmations = history ? history_confirmations(history, &problem) : NULL;
    history_close(history);
    node_table_load_history(&advisor->table, nodes);
    json_object_update(advisor->confirmations, confirmations);
    if (problem.text[0]) {
        problem_describe(&problem, "earlier faults are not known: %s", problem.text);
        advisor->options.sink.warn(problem.text);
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
                                .sink = verdict_sink_new(base, &options->sink),
                                .unchecked = g_hash_table_new(NULL, NULL)};
    node_table_init(&advisor->table, options->nodes, options->node_count);
    if (read_files(advisor, problem) < 0 ||
        (options->topology && !(advisor->topology = topology_load(options->topology, problem)))) {
        advisor_close(advisor);
        return NULL;
    }
    advisor->files_stamp = stamp_files(advisor);
    if (advisor->topology)
        advisor->fabric = fabric_new(advisor->topology, &advisor->table);
    struct correlator_owner owner = {advisor,   true,         deliver,       withdraw,
                                     break_tie, expects_more, switches_above};
    advisor->correlator = correlator_new(base, advisor->rules, owner);
    correlator_set_confirmations(advisor->correlator, advisor->confirmations);
    advisor_read_history(advisor, true);
    return advisor;
}

void advisor_close(struct advisor *advisor)
{
    if (!advisor)
        return;
    if (advisor->correlator)
        correlator_review(advisor->correlator); /* what ended the job must not miss the history */
    verdict_sink_close(advisor->sink);
    correlator_free(advisor->correlator);
    fabric_free(advisor->fabric);
    g_clear_pointer(&advisor->topology, topology_free);
    recurrences_free(advisor->recurrences);
    json_decref(advisor->crashes);
    node_table_clear(&advisor->table);
    policy_free(advisor->policy);
    rules_free(advisor->rules);
    json_decref(advisor->confirmations);
    g_hash_table_unref(advisor->unchecked);
    g_free(advisor->files_stamp);
    g_free(advisor);
}

struct node_table *advisor_node_table(struct advisor *advisor)
{
    return &advisor->table;
}

const struct topology *advisor_topology(const struct advisor *advisor)
{
    return advisor->topology;
}
