/* Diagnosis and probes on one node. */
#include "common/clock.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/correlator.h"
#include "sidecar/modules/diagnosis/prober.h"
#include "sidecar/modules/diagnosis/rank_end.h"

#include <math.h>

/* The kernel tells of one fault in several lines; those about a rank come before its end. */
#define LINES_SECONDS 0.1
#define RANK_SECONDS 0.01

#define IDLE_SECONDS                                                                               \
    300.0 /* without a rank, and then between runs, unless the probe has every=                    \
           */

struct node {
    struct module *module;
    struct rules *rules;
    struct desk *desk;
    struct prober *prober;

    struct module_timer *schedule;
    GHashTable *last_runs; /* a scheduled probe's name -> when it last began */
    GHashTable *sidecars;
    double began, idle_since;
};

/* Who waits for a batch of probes. */
struct asker {
    struct node *node;
    struct message *request; /* NULL if it is this node */
    char *component;
};

static void take_results(void *argument, const json_t *results)
{
    g_autofree struct asker *asker = argument;
    g_autofree char *component = asker->component;
    struct node *node = asker->node;
    const char *purpose = asker->request ? message_text(asker->request, "purpose") : "";
    size_t index;
    const json_t *result;
    if (!g_str_equal(purpose, PURPOSE_TIE))
        json_array_foreach (results, index, result)
            desk_probe_result(node->desk, module_host(node->module), component, result);
    if (asker->request && results) {
        desk_review(node->desk); /* so that the verdicts go ahead of the answer */
        json_t *body =
            json_pack("{ss ss sO}", "purpose", purpose, "component", component, "results", results);
        module_reply(node->module, asker->request, message_new("probe.done", body));
    }
    if (asker->request)
        message_unref(asker->request);
}

static void run_probes(struct node *node, const GPtrArray *probes, const char *component,
                       const struct message *request)
{
    struct asker *asker = g_new(struct asker, 1);
    *asker = (struct asker){node, request ? message_ref(request) : NULL, g_strdup(component)};
    prober_run(node->prober, probes, component, take_results, asker);
}

static GPtrArray *probes_for(const struct node *node, unsigned occasions)
{
    GPtrArray *probes = g_ptr_array_new();
    for (guint i = 0; i < node->rules->probes->len; i++) {
        struct rule *rule = node->rules->probes->pdata[i];
        if (rule->probe->occasions & occasions)
            g_ptr_array_add(probes, rule);
    }
    return probes;
}

static void learn_history(struct node *node, const json_t *holder)
{
    json_t *confirmations = json_object_get(holder, "confirmations");
    if (confirmations)
        desk_set_confirmations(node->desk, confirmations);
}

static enum disposition on_probe_request(void *state, const struct message *request)
{
    struct node *node = state;
    g_autoptr(GPtrArray) probes = probes_for(node, (unsigned)message_integer(request, "occasions"));
    size_t index;
    const json_t *name;
    json_array_foreach (json_object_get(request->body, "probes"), index, name) {
        struct rule *rule = rules_find(node->rules, json_string_value(name) ?: "");
        if (rule && rule->probe)
            g_ptr_array_add(probes, rule);
    }
    run_probes(node, probes, message_text(request, "component"), request);
    return MESSAGE_HANDLED;
}

static double seconds_until_minute(int minute_of_day)
{
    g_autoptr(GDateTime) now = g_date_time_new_now_local();
    double passed = g_date_time_get_hour(now) * 3600 + g_date_time_get_minute(now) * 60 +
                    g_date_time_get_seconds(now);
    double wait = minute_of_day * 60 - passed;
    return wait <= -60 ? wait + 86400 : wait;
}

/* Not above 0 if it is due; infinite if it has no time set. */
static double seconds_until_due(const struct node *node, const struct rule *rule)
{
    const struct probe *probe = rule->probe;
    const double *kept = g_hash_table_lookup(node->last_runs, rule->name);
    double last = kept ? *kept : node->began, now = clock_now(), wait = INFINITY;
    if (probe->occasions & OCCASION_IDLE) {
        if (g_hash_table_size(node->sidecars) == 0)
            wait = fmax(last, node->idle_since) + (probe->every ?: IDLE_SECONDS) - now;
    } else if (probe->every) {
        wait = last + probe->every - now;
    }
    if (probe->at_minute >= 0)
        wait = fmin(wait, fmax(seconds_until_minute(probe->at_minute), kept ? last + 60 - now : 0));
    return wait;
}

static void run_schedule(void *state)
{
    struct node *node = state;
    g_autoptr(GPtrArray) due = g_ptr_array_new();
    double next = IDLE_SECONDS;
    for (guint i = 0; i < node->rules->probes->len; i++) {
        struct rule *rule = node->rules->probes->pdata[i];
        if (seconds_until_due(node, rule) <= 0) {
            g_hash_table_insert(node->last_runs, g_strdup(rule->name),
                                g_memdup2(&(double){clock_now()}, sizeof(double)));
            g_ptr_array_add(due, rule);
        }
        next = fmin(next, seconds_until_due(node, rule));
    }
    run_probes(node, due, "", NULL);
    module_timer_start(node->schedule, next, 0);
}

static enum disposition on_client(void *state, const struct message *message)
{
    struct node *node = state;
    void *client = GUINT_TO_POINTER(message->client);
    if (g_str_equal(message->type, "client.joined")) {
        if (json_object_get(json_object_get(message->body, "greeting"), "launch"))
            g_hash_table_add(node->sidecars, client);
    } else if (g_hash_table_remove(node->sidecars, client)) {
        node->idle_since = clock_now();
        module_timer_start(node->schedule, 0, 0);
    }
    return MESSAGE_PASS;
}

static void break_tie(void *state, const struct rule *probe, const char *host G_GNUC_UNUSED,
                      const char *component)
{
    g_autoptr(GPtrArray) alone = g_ptr_array_new();
    g_ptr_array_add(alone, (void *)probe);
    run_probes(state, alone, component, NULL);
}

static void deliver(void *state, json_t *verdict)
{
    struct node *node = state;
    struct message *report =
        json_flag(verdict, "shared")
            ? message_new("diagnosis.symptoms",
                          json_pack("{sO}", "symptoms", json_object_get(verdict, "evidence")))
            : message_new("diagnosis.verdict", json_deep_copy(verdict));
    module_report(node->module, report);
}

static void withdraw(void *state, const json_t *verdict)
{
    struct node *node = state;
    if (!json_flag(verdict, "shared"))
        module_report(node->module, message_new("diagnosis.withdrawn", json_deep_copy(verdict)));
}

static enum disposition on_fault(void *state, const struct message *message)
{
    struct node *node = state;
    json_auto_t *body = json_copy(message->body);
    if (!json_object_get(body, "class") && strchr(message->type, '.'))
        json_set_text(body, "class", strchr(message->type, '.') + 1);
    struct symptom symptom;
    if (!symptom_from_json(body, &symptom))
        return MESSAGE_PASS;
    symptom_set(symptom.node, "%s", module_host(node->module));
    symptom.count = (uint32_t)MIN((uint64_t)symptom.count * message->count, UINT32_MAX);
    desk_add(node->desk, &symptom, LINES_SECONDS);
    if (message->client && message->to)
        module_reply(node->module, message, message_new("diagnosis.taken", NULL));
    return MESSAGE_HANDLED;
}

static enum disposition on_rank_exit(void *state, const struct message *message)
{
    struct symptom symptom;
    if (rank_end_symptom(message, &symptom))
        desk_add(((struct node *)state)->desk, &symptom, RANK_SECONDS);
    return MESSAGE_PASS;
}

static struct rules *load_rules(const struct module *module, struct problem *problem)
{
    g_autofree char *path = json_path(module_config(module), "rules");
    return rules_load(*path ? path : NULL, problem);
}

static enum disposition on_reload(void *state, const struct message *message)
{
    struct node *node = state;
    learn_history(node, message->body);
    struct problem problem;
    struct rules *rules = load_rules(node->module, &problem);
    if (!rules) {
        module_notice(node->module, "%s keeps its rules: %s", module_host(node->module),
                      problem.text);
        return MESSAGE_PASS;
    }
    desk_set_rules(node->desk, rules);
    rules_free(node->rules);
    node->rules = rules;
    module_timer_start(node->schedule, 0, 0);
    return MESSAGE_PASS;
}

static enum disposition on_repair(void *state, const struct message *message G_GNUC_UNUSED)
{
    struct node *node = state;
    desk_forget_node(node->desk, module_host(node->module));
    return MESSAGE_HANDLED;
}

static enum disposition on_flush(void *state, const struct message *message G_GNUC_UNUSED)
{
    desk_review(((struct node *)state)->desk);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem)
{
    if (!module_config(module))
        return NULL;
    struct problem cause;
    struct rules *rules = load_rules(module, &cause);
    if (!rules && (rules = rules_load(NULL, problem)))
        module_notice(module, "%s uses the shipped rules: %s", module_host(module), cause.text);
    if (!rules)
        return NULL;

    struct node *node = g_new(struct node, 1);
    struct desk_owner owner = {
        .argument = node, .deliver = deliver, .withdraw = withdraw, .probe = break_tie};
    *node =
        (struct node){.module = module,
                      .rules = rules,
                      .desk = desk_new(module_event_base(module), rules, owner),
                      .prober = prober_new(module),
                      .schedule = module_timer_new(module, run_schedule),
                      .last_runs = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
                      .sidecars = g_hash_table_new(NULL, NULL),
                      .began = clock_now()};
    learn_history(node, module_config(module));
    module_subscribe(module, "fault", on_fault);
    module_subscribe(module, "rank.exit", on_rank_exit);
    module_subscribe(module, "probe.run", on_probe_request);
    module_subscribe(module, "diagnosis.reload", on_reload);
    module_subscribe(module, "diagnosis.forget", on_repair);
    module_subscribe(module, "client.joined", on_client);
    module_subscribe(module, "client.left", on_client);
    module_subscribe(module, "tree.end", on_flush);
    g_autoptr(GPtrArray) first = probes_for(node, OCCASION_STARTUP);
    run_probes(node, first, "", NULL);
    module_timer_start(node->schedule, 0, 0);
    return node;
}

static void stop(void *state)
{
    struct node *node = state;
    prober_free(node->prober);
    desk_free(node->desk);
    rules_free(node->rules);
    g_hash_table_unref(node->last_runs);
    g_hash_table_unref(node->sidecars);
    g_free(node);
}

const struct module_type diagnosis_module = {MODULE_ABI, "diagnosis", LEVEL_NODE, start, stop};
