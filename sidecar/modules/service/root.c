/* The service's root or standby: the advisor with no job to steer, and the list of jobs. */
#include "diag/verdict.h"
#include "sidecar/modules/dashboard/dashboard.h"
#include "sidecar/modules/diagnosis/advisor.h"
#include "sidecar/modules/diagnosis/history.h"
#include "sidecar/modules/service/config.h"
#include "sidecar/modules/service/directory.h"
#include "sidecar/modules/service/service.h"
#include "sidecar/overlay/daemon.h"
#include "sidecar/util/loop.h"

struct office {
    const struct service *service;
    struct advisor *advisor;
    struct dashboard *dashboard;
    struct tree *tree;
    struct module *module;
    json_t *jobs; /* by host, as service.jobs gives them */
};

static bool is_busy(void *office G_GNUC_UNUSED, const char *node G_GNUC_UNUSED)
{
    return false;
}

static bool fits_without(void *office G_GNUC_UNUSED, const json_t *nodes G_GNUC_UNUSED)
{
    return true;
}

static void log_verdict(void *office G_GNUC_UNUSED, enum action action G_GNUC_UNUSED,
                        const json_t *verdict)
{
    g_autofree char *summary = verdict_summary(verdict);
    service_log("diagnosis: %s", summary);
}

static void log_text(const char *text)
{
    service_log("%s", text);
}

static void announce(void *office G_GNUC_UNUSED, const char *text)
{
    log_text(text);
}

static void tell_state(void *argument, const struct roll_node *node)
{
    const struct office *office = argument;
    json_t *body =
        json_pack("{s:s, s:s*}", "state", node_state_name(node->state), "reason", node->reason);
    if (office->module)
        module_send(office->module, tree_node_path(office->tree, node->name),
                    message_new("service.state", body));
    else
        json_decref(body);
}

static enum disposition on_joined(void *state, const struct message *message)
{
    const struct office *office = state;
    tell_state(state, roll_find(advisor_roll(office->advisor), message_text(message, "host")));
    json_object_del(office->jobs, message_text(message, "host"));
    module_send(office->module, message_text(message, "path"), message_new("tree.resync", NULL));
    return MESSAGE_PASS;
}

static enum disposition on_jobs(void *state, const struct message *message)
{
    json_object_set(((struct office *)state)->jobs, message->host,
                    json_object_get(message->body, "jobs"));
    return MESSAGE_HANDLED;
}

static enum disposition list_jobs(void *state, const struct message *request)
{
    const struct office *office = state;
    json_t *jobs = json_object(), *attached, *uid;
    const char *host, *name;
    json_object_foreach (office->jobs, host, attached)
        json_object_foreach (tree_verdict(office->tree, host) == NODE_DEAD ? NULL : attached, name,
                             uid) {
            if (!json_object_get(jobs, name))
                json_object_set_new(jobs, name, json_pack("{s:O, s:[]}", "uid", uid, "hosts"));
            json_array_append_new(json_object_get(json_object_get(jobs, name), "hosts"),
                                  json_string(host));
        }
    module_reply(office->module, request,
                 message_new("service.attached", json_pack("{s:o}", "jobs", jobs)));
    return MESSAGE_HANDLED;
}

/* ftctl takes the service for one more job. */
static enum disposition on_control(void *state, const struct message *request)
{
    const struct office *office = state;
    json_t *body = json_pack("{s:s, s:b, s:b}", "job", json_text(office->service->config, "name"),
                             "service", true, "acting", module_is_acting(office->module));
    if (strcmp(request->type, "control.status") != 0)
        json_object_set_new(body, "error", json_string("that is the cluster's service, not a job"));
    module_reply(office->module, request, message_new("service.status", body));
    return MESSAGE_HANDLED;
}

static enum disposition share_jobs(void *state, const struct message *message G_GNUC_UNUSED)
{
    const struct office *office = state;
    tree_tell_twin(
        office->tree,
        message_new("service.known", json_pack("{s:o}", "jobs", json_deep_copy(office->jobs))));
    return MESSAGE_PASS;
}

static enum disposition learn_jobs(void *state, const struct message *message)
{
    json_object_update(((struct office *)state)->jobs, json_object_get(message->body, "jobs"));
    return MESSAGE_HANDLED;
}

static enum disposition on_notice(void *state G_GNUC_UNUSED, const struct message *message)
{
    log_text(message_text(message, "text"));
    return MESSAGE_PASS;
}

static void *start_office(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    module_subscribe(module, "tree.joined", on_joined);
    module_subscribe(module, "tree.notice", on_notice);
    module_subscribe(module, "tree.standby", share_jobs);
    module_subscribe(module, "service.known", learn_jobs);
    module_subscribe(module, "service.jobs", on_jobs);
    module_subscribe(module, "service.list", list_jobs);
    module_subscribe(module, "control", on_control);
    return module_argument(module);
}

static void on_ready(void *argument)
{
    const struct office *office = argument;
    service_log("the tree is up");
    advisor_check_nodes(office->advisor);
}

static void on_verdict(void *office G_GNUC_UNUSED, const char *host, enum node_verdict verdict,
                       const char *reason)
{
    service_log("%s is %s: %s", host, node_verdict_name(verdict), reason);
}

static const char *setting(const json_t *config, const char *key)
{
    return json_string_value(json_object_get(config, key));
}

static int open_advisor(struct office *office, const char **names, size_t count,
                        const char *history, struct problem *problem)
{
    const json_t *config = office->service->config;
    struct advisor_options options = {
        .rules = setting(config, "rules"),
        .policy = setting(config, "restart-policy"),
        .signatures = setting(config, "signatures"),
        .topology = setting(config, "topology"),
        .job = setting(config, "name"),
        .nodes = names,
        .node_count = count,
        .node_timeout = json_number(config, "node-timeout"),
        .outbox = {.history = history, .on_fault = setting(config, "on-fault"), .warn = log_text},
        .steering = {.argument = office,
                     .is_busy = is_busy,
                     .fits_without = fits_without,
                     .act = log_verdict,
                     .announce = announce,
                     .state_changed = tell_state},
    };
    office->advisor = advisor_open(office->service->base, &options, problem);
    return office->advisor ? 0 : -1;
}

static int open_dashboard(struct office *office, const char *history, struct problem *problem)
{
    const json_t *config = office->service->config;
    struct dashboard_options options = {
        .name = json_text(config, "name"),
        .advisor = office->advisor,
        .history = history,
        .listen = setting(config, "dashboard-listen"),
        .token_file = setting(config, "dashboard-token-file"),
    };
    options.serve = options.listen || options.token_file;
    if (!(office->dashboard = dashboard_open(office->service->base, &options, problem)))
        return -1;
    g_autofree char *link = dashboard_link(office->dashboard, false);
    if (link)
        service_log("dashboard: %s", link);
    return 0;
}

static int start_tree(struct office *office, struct tree_options options, struct problem *problem)
{
    static const struct module_type type = {MODULE_ABI, "service", LEVEL_ROOT, start_office, NULL};
    const struct service *service = office->service;
    const json_t *config = service->config;
    bool is_standby = strcmp(service->host, json_text(config, "root")) != 0;
    const char *other = setting(config, is_standby ? "root" : "standby");
    g_autofree char *twin = other ? service_root_contact(config, other, problem) : NULL;
    g_autofree char *directory = service_directory(setting(config, "directory"));
    if (other && !twin)
        return -1;
    options.standing = &(struct tree_standing){
        setting(config, "secret"), (unsigned)json_whole(config, "port"), is_standby, twin};
    options.launcher = LAUNCH_NONE;
    options.address = service->host;
    options.directory = directory;
    options.service_net = setting(config, "service-net");
    options.node_timeout = json_number(config, "node-timeout");
    options.modules = daemon_modules;
    options.on_ready = on_ready;
    options.on_verdict = on_verdict;
    options.argument = office;
    office->tree = tree_start(service->base, &options, problem);
    if (!office->tree || advisor_attach(office->advisor, office->tree, problem) < 0 ||
        dashboard_attach(office->dashboard, office->tree, problem) < 0 ||
        (twin && service_brief_standby(office->tree, advisor_roll(office->advisor), problem) < 0))
        return -1;
    office->module = tree_add_module(office->tree, &type, office, problem);
    return office->module ? 0 : -1;
}

int service_run_root(struct service *service, struct problem *problem)
{
    struct tree_options options = {0};
    g_autofree struct tree_host *hosts = service_hosts(service->config, &options);
    g_autofree const char **names = g_new(const char *, options.host_count);
    for (size_t index = 0; index < options.host_count; index++)
        names[index] = hosts[index].name;
    g_autoptr(GString) given = g_string_new(setting(service->config, "history"));
    g_string_replace(given, "%h", service->host, 0);
    g_autofree char *history = history_path(given->len ? given->str : NULL);

    struct office office = {.service = service, .jobs = json_object()};
    int result = open_advisor(&office, names, options.host_count, history, problem);
    if (result == 0)
        result = open_dashboard(&office, history, problem);
    if (result == 0 && (result = start_tree(&office, options, problem)) == 0) {
        service_started();
        event_base_dispatch(service->base);
    }
    tree_stop(office.tree);
    office.module = NULL;
    dashboard_close(office.dashboard);
    advisor_close(office.advisor);
    json_decref(office.jobs);
    return result;
}
