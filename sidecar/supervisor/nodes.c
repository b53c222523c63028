#include "sidecar/supervisor/nodes.h"
#include "sidecar/modules/dashboard/dashboard.h"

#include "common/clock.h"
#include "diag/json.h"
#include "sidecar/modules/diagnosis/protocol.h"
#include "sidecar/modules/job/modules.h"
#include "sidecar/site/slurm.h"
#include "sidecar/supervisor/control.h"
#include "sidecar/supervisor/job.h"
#include "sidecar/supervisor/reports.h"
#include "sidecar/supervisor/sensors.h"

#include <sysexits.h>

#define HURRIED_SECONDS 2.0
#define RESTART_SECONDS 1.0

static void on_ready(void *context)
{
    struct job *job = context;
    job->nodes.ready = true;
}

/* Every loss of a node comes through here. */
static void lose_node(struct job *job, struct host *host, const char *reason)
{
    g_autofree char *cause =
        g_strdup_printf("node %s is %s: %s", host->name, host->dead ? "dead" : "cut off", reason);
    json_t *fields =
        json_pack("{s:s, s:s}", "host", host->name, "verdict", host->dead ? "dead" : "cut");
    if (launch_uses(job, host) && job->ladder.status == STATUS_GO_ON)
        job_fault(job, "node", fields, (struct ladder_input){.event = ON_BROKEN, .cause = cause});
    else
        journal_tell(&job->journal, "node", fields, "%s", cause);
}

static void on_verdict(void *context, const char *name, enum node_verdict verdict,
                       const char *reason)
{
    struct job *job = context;
    struct host *host = hosts_find(&job->hosts, name);
    if (!host)
        return;
    bool was_reachable = !host->dead && !host->cut;
    host->daemon_lost_at = verdict == NODE_DAEMON_LOST ? clock_now() : 0;
    host->dead = verdict == NODE_DEAD;
    host->cut = verdict == NODE_CUT || (host->cut && verdict != NODE_ALIVE);
    if (host->dead)
        g_hash_table_remove(job->nodes.awaited, host);
    if (was_reachable && (host->dead || host->cut))
        lose_node(job, host, reason);
    else if (verdict == NODE_DAEMON_LOST)
        journal_tell(&job->journal, "node",
                     json_pack("{s:s, s:s}", "host", name, "verdict", node_verdict_name(verdict)),
                     "the daemon on %s is being restarted; the job goes on", name);
    else
        journal_event(&job->journal, "node",
                      json_pack("{s:s, s:s}", "host", name, "verdict", node_verdict_name(verdict)));
}

static void send_request(const struct job *job, const char *address)
{
    const struct message *request = job->nodes.request;
    module_send(job->root, address, message_new(request->type, json_incref(request->body)));
}

/* A daemon that was restarted has forgotten everything. */
static enum disposition on_joined(void *state, const struct message *message)
{
    struct job *job = state;
    const struct host *host = hosts_find(&job->hosts, message_text(message, "host"));
    if (!message_flag(message, "restarted"))
        return MESSAGE_PASS;
    launch_send_orders(job);
    if (g_hash_table_contains(job->nodes.awaited, host))
        send_request(job, tree_node_path(job->tree, host->name));
    return MESSAGE_PASS;
}

static enum disposition on_answer(void *state, const struct message *answer)
{
    struct job *job = state;
    struct host *host = hosts_find(&job->hosts, answer->host);
    if (message_integer(answer, "request") != job->nodes.number ||
        !g_hash_table_contains(job->nodes.awaited, host))
        return MESSAGE_HANDLED;
    job->nodes.answered_at = clock_now();
    if (message_flag(answer, "working"))
        return MESSAGE_HANDLED;
    g_hash_table_remove(job->nodes.awaited, host);
    if (job->nodes.on_answer)
        job->nodes.on_answer(job, host, answer);
    else if (*message_text(answer, "error"))
        say("warning: on %s: %s", host->name, message_text(answer, "error"));
    return MESSAGE_HANDLED;
}

static enum disposition on_notice(void *state, const struct message *message)
{
    struct job *job = state;
    journal_tell(&job->journal, "notice", json_pack("{s:s?}", "host", message->host), "%s",
                 message_text(message, "text"));
    return MESSAGE_PASS;
}

static void *start_root_module(struct module *module, struct problem *problem)
{
    (void)problem;
    module_subscribe(module, "tree.joined", on_joined);
    module_subscribe(module, "tree.notice", on_notice);
    module_subscribe(module, "job.answer", on_answer);
    reports_subscribe(module);
    watchdog_subscribe(module);
    control_subscribe(module);
    return module_argument(module);
}

/* {module name: its configuration}, for every daemon. */
static json_t *configure_modules(const struct job *job)
{
    json_auto_t *shared =
        json_pack("{s:o, s:o, s:o, s:f, s:b}", "store", json_from_path(job->settings->store), "job",
                  json_from_path(job->name), "scratch", json_from_path(job->scratch), "tick",
                  job->tick, "keep", job->named);
    return json_pack("{s:O, s:O, s:O, s:O}", ranks_module.name, shared, summary_module.name, shared,
                     stores_module.name, shared, courier_module.name, shared);
}

int nodes_start(struct job *job, struct problem *problem)
{
    static const struct module_type root_module = {MODULE_ABI, "job", LEVEL_ROOT, start_root_module,
                                                   NULL};
    job->nodes.awaited = g_hash_table_new(NULL, NULL);
    g_autofree struct tree_host *hosts = g_new0(struct tree_host, job->hosts.all->len);
    for (int i = 0; i < hosts_count(&job->hosts); i++)
        hosts[i] =
            (struct tree_host){hosts_at(&job->hosts, i)->name, hosts_at(&job->hosts, i)->enclave};
    json_auto_t *config = configure_modules(job);
    json_object_set_new(config, diagnosis_module.name, advisor_node_config(job->advice.advisor));
    durable_configure(job, config);
    sensing_configure(job->settings, config);
    struct tree_options options = {
        .hosts = hosts,
        .host_count = job->hosts.all->len,
        .launcher = hosts_are_local(&job->hosts) ? LAUNCH_LOCAL
                    : slurm_job_id()             ? LAUNCH_SRUN
                                                 : LAUNCH_AGENT,
        .agent = job->options->passed.agent,
        .service_net = job->settings->service_net,
        .node_timeout = job->settings->node_timeout,
        .launch_timeout = job->settings->launch_timeout,
        .fanout = (unsigned)job->settings->fanout,
        .config = config,
        .policies = job->policies,
        .modules = daemon_modules,
        .on_ready = on_ready,
        .on_verdict = on_verdict,
        .argument = job,
    };
    job->tree = tree_start(job->base, &options, problem);
    job->root = job->tree ? tree_add_module(job->tree, &root_module, job, problem) : NULL;
    if (!job->root || advisor_attach(job->advice.advisor, job->tree, problem) < 0 ||
        dashboard_attach(job->dashboard, job->tree, problem) < 0)
        return -1;
    while (!job->nodes.ready && job->ladder.status == STATUS_GO_ON)
        job_wait(job, job->tick);
    return 0;
}

void nodes_stop(struct job *job)
{
    tree_stop(job->tree);
    job->tree = NULL;
    job->root = NULL;
    g_clear_pointer(&job->nodes.awaited, g_hash_table_unref);
}

/*
 * Sends a request (see sidecar/messages/job.h) to one host, or to all with NULL, and waits until
 * each has answered or died. Takes over `body`. Without `handler`, an error is a warning.
 * Returns how many did not answer in time; --repair-timeout counts from the last answer.
 */
static int ask(struct job *job, struct host *only, const char *type, json_t *body, answer_f handler)
{
    struct nodes *nodes = &job->nodes;
    nodes->request = message_new(type, body);
    json_object_set_new(nodes->request->body, "request", json_integer(++nodes->number));
    nodes->on_answer = handler;
    nodes->answered_at = clock_now();
    for (int i = 0; i < hosts_count(&job->hosts); i++) {
        struct host *host = hosts_at(&job->hosts, i);
        if ((!only || host == only) && !host->dead &&
            tree_verdict(job->tree, host->name) != NODE_STARTING)
            g_hash_table_add(nodes->awaited, host);
    }
    if (g_hash_table_size(nodes->awaited))
        send_request(job, only ? tree_node_path(job->tree, only->name) : ADDRESS_ALL);

    double patience = job->settings->repair_timeout + job->settings->node_timeout;
    while (g_hash_table_size(nodes->awaited) &&
           clock_now() < nodes->answered_at + (job->hurried ? HURRIED_SECONDS : patience))
        job_wait(job, job->tick);
    int silent = (int)g_hash_table_size(nodes->awaited);
    g_hash_table_remove_all(nodes->awaited);
    g_clear_pointer(&nodes->request, message_unref);
    return silent;
}

static void on_prepared(struct job *job, struct host *host, const struct message *answer)
{
    static bool warned;
    if (*message_text(answer, "error")) {
        g_autofree char *why =
            g_strdup_printf("on %s: %s", host->name, message_text(answer, "error"));
        job_stop(job, EX_UNAVAILABLE, why);
        return;
    }
    host->cores = (int)message_integer(answer, "cores");
    if (*message_text(answer, "machine"))
        host->machine = g_quark_from_string(message_text(answer, "machine"));
    if (*message_text(answer, "warning") && !warned) {
        say("warning: on %s, %s", host->name, message_text(answer, "warning"));
        warned = true;
    }
    const json_t *ranks = json_object_get(answer->body, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++) {
        json_int_t rank = json_integer_value(json_array_get(ranks, i));
        host->holds_stores = true;
        if (rank >= 0 && rank < job->placement.workers)
            job->placement.host_of[rank] = host->index;
    }
}

void nodes_prepare(struct job *job, bool discard)
{
    ask(job, NULL, "job.prepare", json_pack("{s:b}", "discard", discard), on_prepared);
    for (int i = 0; i < hosts_count(&job->hosts) && job->ladder.status == STATUS_GO_ON; i++) {
        const struct host *host = hosts_at(&job->hosts, i);
        if (!host->cores && !host->dead)
            tree_give_up(job->tree, host->name, "it does not answer for its store");
    }
}

void nodes_set_domains(struct job *job)
{
    json_t *domains = json_object();
    for (int i = 0; i < hosts_count(&job->hosts); i++) {
        const struct host *host = hosts_at(&job->hosts, i);
        if (host->domain)
            json_object_set_new(domains, host->name, json_from_text(host->domain));
    }
    ask(job, NULL, "job.domains", json_pack("{s:o}", "domains", domains), NULL);
}

static json_t *list_destinations(const struct job *job)
{
    json_t *hosts = json_object();
    for (int rank = 0; rank < job->placement.processes; rank++) {
        g_autofree char *key = g_strdup_printf("%d", rank);
        const struct host *host = hosts_at(&job->hosts, job->placement.host_of[rank]);
        json_object_set_new(hosts, key, json_string(host->name));
    }
    return json_pack("{s:o}", "hosts", hosts);
}

void nodes_evacuate(struct job *job)
{
    g_autofree int *loads = placement_loads(&job->placement, &job->hosts);
    for (int i = 0; i < hosts_count(&job->hosts); i++) {
        struct host *host = hosts_at(&job->hosts, i);
        if (loads[i] || host->dead || !host->holds_stores)
            continue;
        if (ask(job, host, "job.evacuate", list_destinations(job), NULL) > 0)
            say("warning: %s does not hand over its stores", host->name);
    }
}

bool nodes_discard_stores(struct job *job)
{
    bool everywhere = job->root && ask(job, NULL, "job.discard", NULL, NULL) == 0;
    for (int i = 0; i < hosts_count(&job->hosts); i++)
        everywhere &= !hosts_at(&job->hosts, i)->dead;
    return everywhere && job->nodes.ready;
}

static bool are_judged(struct job *job)
{
    bool judged = true;
    for (int i = 0; i < hosts_count(&job->hosts) && !hosts_are_local(&job->hosts); i++) {
        const struct host *host = hosts_at(&job->hosts, i);
        if (host->daemon_lost_at == 0)
            continue;
        if (clock_now() < host->daemon_lost_at + RESTART_SECONDS)
            judged = false;
        else
            tree_give_up(job->tree, host->name, "its daemon has ended and does not start again");
    }
    return judged && !tree_is_examining(job->tree);
}

void nodes_await_verdicts(struct job *job)
{
    double deadline = clock_now() + 2 * job->settings->node_timeout;
    while (!are_judged(job) && clock_now() < deadline && !job->hurried)
        job_wait(job, 0.01);
}
