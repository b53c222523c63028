#include "common/clock.h"
#include "common/settings.h"
#include "diag/rules.h"
#include "diag/verdict.h"
#include "sidecar/control/command.h"
#include "sidecar/control/running.h"
#include "sidecar/messages/diagnosis.h"

static json_t *compose_order(char **probes, const char *component)
{
    json_auto_t *names = json_array();
    for (char **probe = probes; probe && *probe; probe++) {
        g_autofree char *name =
            g_strconcat(g_str_has_prefix(*probe, "probe.") ? "" : "probe.", *probe, NULL);
        json_array_append_new(names, json_string(name));
    }
    return probe_run_to_json(&(struct probe_run){
        .probes = names,
        .occasions = probes ? 0 : OCCASION_JOB | OCCASION_STARTUP | OCCASION_IDLE,
        .component = component ?: ""});
}

/* {node: results}, of those that answer in time. */
static json_t *gather(const struct running_job *job, const GPtrArray *nodes, json_t *order,
                      double seconds)
{
    for (guint i = 0; i < nodes->len; i++) {
        g_autofree char *address = g_strconcat("@", nodes->pdata[i], NULL);
        client_send(job->client, address, message_new("probe.run", json_incref(order)));
    }
    json_t *results = json_object();
    for (double deadline = clock_now() + seconds;
         json_object_size(results) < nodes->len && clock_now() < deadline;) {
        struct message *message = client_receive(job->client, 0.5);
        if (!message && running_has_ended(job))
            break;
        struct probe_done done;
        if (message && g_str_equal(message->type, "probe.done") &&
            probe_done_decode(message, &done))
            json_object_set(results, message->host, (json_t *)done.results);
        if (message)
            message_unref(message);
    }
    return results;
}

static int report(struct invocation *invocation, const GPtrArray *nodes, json_t *results,
                  size_t expected)
{
    int status = 0;
    for (guint i = 0; i < nodes->len; i++) {
        const char *node = nodes->pdata[i];
        const json_t *own = json_object_get(results, node), *json;
        if (!own)
            status = command_fail(invocation, EX_UNAVAILABLE, "%s did not answer", node);
        else if (json_array_size(own) < expected)
            status = command_fail(invocation, EX_USAGE, "the job's rules have no such probe");
        size_t index;
        json_array_foreach (own, index, json) {
            struct probe_result result;
            if (!probe_result_from_json(json, &result))
                continue;
            if (status == 0 && g_str_equal(result.outcome, OUTCOME_FAILED))
                status = 1;
            if (!invocation->json)
                print_line("%-12s %-18s %-14s %s", node, result.probe, result.outcome,
                           result.output);
        }
    }
    if (invocation->json)
        print_json(json_incref(results));
    return status;
}

static int run(struct invocation *invocation)
{
    g_autofree char *name = NULL, *component = NULL, *timeout = NULL;
    g_auto(GStrv) probes = NULL;
    const GOptionEntry entries[] = {
        {"probe", 'p', 0, G_OPTION_ARG_FILENAME_ARRAY, &probes,
         "Run this one; by default, those for a job, start-up and idle nodes", "NAME"},
        {"component", 'c', 0, G_OPTION_ARG_FILENAME, &component, "For target=$component", "NAME"},
        {"timeout", 0, 0, G_OPTION_ARG_STRING, &timeout, "How long to wait (2m)", "T"},
        JOB_OPTION(&name),
        {0},
    };
    double seconds;
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    if (!duration_parse(timeout ? timeout : "2m", &seconds))
        return command_fail(invocation, EX_USAGE, "--timeout: \"%s\" is not a time", timeout);
    g_autoptr(GPtrArray) jobs = running_jobs(name);
    const struct running_job *job = running_only(jobs, name, &invocation->problem);
    if (!job)
        return jobs->len ? EX_USAGE : EX_UNAVAILABLE;
    g_autoptr(GPtrArray) nodes = running_nodes(job, invocation->argv[0], &invocation->problem);
    if (!nodes)
        return EX_USAGE;
    json_auto_t *order = compose_order(probes, component);
    json_auto_t *results = gather(job, nodes, order, seconds);
    return report(invocation, nodes, results, probes ? g_strv_length(probes) : 0);
}

const struct command command_probe = {
    "probe", "[NODES]", "Run probes on nodes of a running job; exit with 1 if one fails",
    "  ftctl probe n3\n"
    "  ftctl probe 'n[1-8]' --probe network --component ib0\n",
    run};
