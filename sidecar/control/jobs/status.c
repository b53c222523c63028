#include "common/hostlist.h"
#include "diag/verdict.h"
#include "sidecar/control/command.h"
#include "sidecar/control/history_args.h"
#include "sidecar/control/running.h"
#include "sidecar/modules/diagnosis/node_table.h"

enum {
    LIST_WIDTH = 200 /* so that any number of nodes fits on a screen */
};

static char *format_age(const json_t *object, const char *key)
{
    double seconds = json_number(object, key);
    return seconds < 120    ? g_strdup_printf("%.0f s", seconds)
           : seconds < 7200 ? g_strdup_printf("%.0f min", seconds / 60)
                            : g_strdup_printf("%.1f h", seconds / 3600);
}

static void print_nodes(const json_t *summary)
{
    const char *state;
    const json_t *item;
    json_object_foreach (json_object_get(summary, "states"), state, item) {
        const char *list = json_text(item, "nodes");
        print_line("  %-17s %6lld  %.*s%s", state, json_whole(item, "count"), LIST_WIDTH, list,
                   strlen(list) > LIST_WIDTH ? "... (all with --json)" : "");
    }
    size_t index;
    json_array_foreach (json_object_get(summary, "reasons"), index, item)
        print_line("  %s: %.*s", json_text(item, "node"), LIST_WIDTH, json_text(item, "reason"));
}

static void print_job(const json_t *status)
{
    if (json_flag(status, "service")) {
        print_line("service %s, at its %s", json_text(status, "job"),
                   json_flag(status, "acting") ? "acting root" : "standby");
        print_nodes(json_object_get(status, "nodes"));
        return;
    }
    g_autofree char *uptime = format_age(status, "seconds");
    print_line("job %s: %s at step %lld, %lld workers, for %s", json_text(status, "job"),
               json_text(status, "state"), json_whole(status, "step"),
               json_whole(status, "workers"), uptime);
    print_line("  command     %.*s", LIST_WIDTH, json_text(status, "command"));
    const json_t *checkpoint = json_object_get(status, "checkpoint");
    g_autofree char *age = format_age(checkpoint, "age");
    if (checkpoint)
        print_line("  checkpoint  step %lld, %s ago, took %.1f ms", json_whole(checkpoint, "step"),
                   age, 1e3 * json_number(checkpoint, "seconds"));
    else
        print_line("  checkpoint  none yet");
    if (*json_text(status, "protection"))
        print_line("  protection  %s", json_text(status, "protection"));
    print_line("  spares      %lld of %lld left", json_whole(status, "spares_left"),
               json_whole(status, "spares"));
    print_line("  faults      %lld", json_whole(status, "faults"));
    print_nodes(json_object_get(status, "nodes"));
}

static int by_name(const void *a, const void *b)
{
    return hostlist_compare(*(char *const *)a, *(char *const *)b);
}

static int select_known(const char *name, void *set, struct problem *problem G_GNUC_UNUSED)
{
    json_object_set_new(set, name, json_null());
    return 0;
}

/* What the history holds against nodes, as roll_summary() gives it, and the repeat offenders. */
static json_t *summarize_past(const json_t *past, const json_t *filter)
{
    json_auto_t *named = json_object();
    hostlist_each(json_text(filter, "nodes"), select_known, named, NULL);
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    const char *name;
    const json_t *entry;
    json_object_foreach ((json_t *)past, name, entry)
        if (!*json_text(filter, "nodes") || json_object_get(named, name))
            g_ptr_array_add(names, (char *)name);
    g_ptr_array_sort(names, by_name);

    struct roll roll;
    roll_init(&roll, (const char *const *)names->pdata, names->len);
    roll_recall(&roll, past);
    g_autoptr(GPtrArray) faulty = g_ptr_array_new();
    json_auto_t *offenders = json_array();
    const char *wanted = json_text(filter, "state");
    for (guint i = 0; i < roll.nodes->len; i++) {
        struct roll_node *node = roll.nodes->pdata[i];
        if (node->state == STATE_FAULTY && g_str_has_prefix(node_state_name(node->state), wanted))
            g_ptr_array_add(faulty, node);
        else if (roll_is_repeat_offender(node) && !*wanted)
            json_array_append_new(offenders, json_string(node->name));
    }
    json_t *summary = roll_summary(faulty);
    g_autofree char *folded = fold_names(offenders);
    json_set_text(summary, "repeat_offenders", folded);
    roll_clear(&roll);
    return summary;
}

static void print_all(const json_t *jobs, const json_t *past)
{
    size_t index;
    const json_t *status;
    json_array_foreach (jobs, index, status)
        print_job(status);
    if (json_array_size(jobs) == 0)
        print_line("no job is running");
    const char *offenders = json_text(past, "repeat_offenders");
    if (json_object_size(json_object_get(past, "states")) || *offenders)
        print_line("in the history:");
    print_nodes(past);
    if (*offenders)
        print_line("  repeat offenders  %.*s", LIST_WIDTH, offenders);
}

static int show(struct invocation *invocation, const char *name, const char *path, json_t *filter)
{
    struct problem *problem = &invocation->problem;
    g_autoptr(GPtrArray) jobs = running_jobs(name);
    if (name && !running_only(jobs, name, problem))
        return EX_UNAVAILABLE;
    json_auto_t *statuses = json_array();
    for (guint i = 0; i < jobs->len; i++) {
        struct running_job *job = jobs->pdata[i];
        json_t *nodes =
            running_ask(job, ADDRESS_ROOT, "diagnosis.status", json_incref(filter), problem);
        if (!nodes && !running_has_ended(job))
            return EX_UNAVAILABLE;
        if (json_object_set_new(job->status, "nodes", nodes) == 0)
            json_array_append(statuses, job->status);
    }
    g_autoptr(History) history = recorded_open(path, false, problem);
    json_auto_t *known = history ? history_nodes(history, problem) : NULL;
    json_auto_t *past = summarize_past(*json_text(filter, "enclave") ? NULL : known, filter);
    if (invocation->json)
        print_json(json_pack("{sO sO}", "jobs", statuses, "history", past));
    else
        print_all(statuses, past);
    return known ? 0 : EX_UNAVAILABLE;
}

static int run(struct invocation *invocation)
{
    g_autofree char *name = NULL, *path = NULL, *nodes = NULL, *state = NULL, *enclave = NULL;
    const GOptionEntry entries[] = {
        {"job", 'j', 0, G_OPTION_ARG_FILENAME, &name, "Only this job", "NAME"},
        {"node", 0, 0, G_OPTION_ARG_FILENAME, &nodes, "Only these nodes", "LIST"},
        {"state", 0, 0, G_OPTION_ARG_FILENAME, &state, "Only nodes in this state", "STATE"},
        {"enclave", 0, 0, G_OPTION_ARG_FILENAME, &enclave, "Only nodes in this enclave", "PATH"},
        HISTORY_OPTION(&path),
        {0},
    };
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    g_autofree char *wanted = g_ascii_strdown(state ? state : "", -1);
    if (state && !g_str_equal(wanted, "degraded") &&
        !node_state_parse(wanted, &(enum node_state){0}))
        return command_fail(invocation, EX_USAGE,
                            "--state: \"%s\" is not healthy, initialized, degraded, "
                            "degraded-moderate, degraded-severe, degraded-fatal, off or faulty",
                            state);
    json_auto_t *filter = json_object(), *named = json_object();
    if (nodes && hostlist_each(nodes, select_known, named, &invocation->problem) < 0)
        return EX_USAGE;
    json_set_text(filter, "nodes", nodes ? nodes : "");
    json_set_text(filter, "state", wanted);
    json_set_text(filter, "enclave", enclave ? enclave : "");
    return show(invocation, invocation->count ? invocation->argv[0] : name, path, filter);
}

const struct command command_status = {
    "status", "[JOB]", "Show how running jobs are protected, and the states of their nodes",
    "  ftctl status\n"
    "  ftctl status --state degraded --enclave rack2\n",
    run};
