/* drain and resume: in the history, for later jobs, and in each job that is running. */
#include "common/hostlist.h"
#include "sidecar/control/command.h"
#include "sidecar/control/history_args.h"
#include "sidecar/control/running.h"
#include "sidecar/messages/diagnosis.h"
#include "sidecar/site/scheduler.h"
#include "sidecar/util/json.h"

struct change {
    struct history *history;
    const char *reason; /* NULL to resume */
    json_t *names;
};

static int change_one(const char *node, void *context, struct problem *problem)
{
    struct change *change = context;
    if (json_array_append_new(change->names, json_string(node)) < 0)
        return problem_set(problem, "\"%s\" is not a host name", node);
    return change->reason ? history_drain(change->history, node, change->reason, problem)
                          : history_resume(change->history, node, problem);
}

static json_t *tell_jobs(const char *list, const char *reason)
{
    g_autoptr(GPtrArray) jobs = running_jobs(NULL);
    json_t *answers = json_object();
    for (guint i = 0; i < jobs->len; i++) {
        const struct running_job *job = jobs->pdata[i];
        const char *name = job->reply.job;
        json_t *body = reason ? diagnosis_drain_to_json(&(struct diagnosis_drain){list, reason})
                              : diagnosis_resume_to_json(&(struct diagnosis_resume){list, ""});
        struct problem problem;
        json_auto_t *answer = running_ask(
            job, ADDRESS_ROOT, reason ? "diagnosis.drain" : "diagnosis.resume", body, &problem);
        if (!answer)
            json_set_text(answer = json_object(), "error", problem.text);
        if (json_array_size(json_object_get(answer, "nodes")) || json_object_get(answer, "error"))
            json_object_set(answers, name, answer);
    }
    return answers;
}

static void print_outcome(const json_t *names, json_t *answers, bool drained)
{
    g_autofree char *folded = fold_names(names);
    print_line("%s: %s", folded, drained ? "drained" : "resumed");
    const char *job;
    const json_t *answer;
    json_object_foreach (answers, job, answer)
        print_line("job %s: %s", job,
                   *json_text(answer, "error")  ? json_text(answer, "error")
                   : !drained                   ? "its probes decide the new state"
                   : json_flag(answer, "moves") ? "moving off, with no step lost"
                   : json_flag(answer, "busy")  ? "does not fit elsewhere, and runs on for now"
                                                : "has no rank there");
}

static int resume_in_slurm(const json_t *names, struct problem *problem)
{
    size_t index;
    const json_t *name;
    json_array_foreach (names, index, name)
        if (slurm_scheduler.resume(json_string_value(name), problem) < 0)
            return -1;
    return 0;
}

static int change_nodes(struct invocation *invocation, const char *path, const char *reason,
                        bool in_slurm)
{
    struct problem *problem = &invocation->problem;
    g_autofree char *list = g_strjoinv(",", invocation->argv);
    size_t count = 0;
    free(hostlist_expand(list, &count, problem));
    if (count == 0)
        return *problem->text ? EX_USAGE : command_fail(invocation, EX_USAGE, "no node is named");
    g_autoptr(History) history = history_args_open(path, reason != NULL, problem);
    json_auto_t *names = json_array();
    struct change change = {history, reason, names};
    if (!history || history_begin(history, problem) < 0 ||
        hostlist_each(list, change_one, &change, problem) < 0 ||
        history_commit(history, problem) < 0)
        return EX_UNAVAILABLE;

    json_auto_t *answers = tell_jobs(list, reason);
    if (invocation->json)
        print_json(json_pack("{sO sO}", "nodes", names, "jobs", answers));
    else
        print_outcome(names, answers, reason != NULL);
    return in_slurm && resume_in_slurm(names, problem) < 0 ? EX_UNAVAILABLE : 0;
}

static int run_drain(struct invocation *invocation)
{
    g_autofree char *path = NULL, *reason = NULL;
    const GOptionEntry entries[] = {
        {"reason", 'r', 0, G_OPTION_ARG_FILENAME, &reason, "Shown with the node's state", "TEXT"},
        HISTORY_OPTION(&path),
        {0},
    };
    if (command_parse(invocation, entries, 1, G_MAXINT) < 0)
        return EX_USAGE;
    return change_nodes(invocation, path, reason ? reason : "drained by hand", false);
}

static int run_resume(struct invocation *invocation)
{
    g_autofree char *path = NULL;
    gboolean in_slurm = FALSE;
    const GOptionEntry entries[] = {
        {"slurm", 0, 0, G_OPTION_ARG_NONE, &in_slurm, "Also undo a drain of ours in Slurm", NULL},
        HISTORY_OPTION(&path),
        {0},
    };
    if (command_parse(invocation, entries, 1, G_MAXINT) < 0)
        return EX_USAGE;
    return change_nodes(invocation, path, NULL, in_slurm);
}

const struct command command_drain = {"drain", "NODES...",
                                      "Move running jobs off nodes, and keep later jobs off them",
                                      "  ftctl drain 'n[3-4]' --reason 'new cables'\n", run_drain};

const struct command command_resume = {
    "resume", "NODES...", "Return repaired nodes to service, with a clean record",
    "  ftctl resume n3\n  ftctl resume --slurm 'n[3-4]'\n", run_resume};
