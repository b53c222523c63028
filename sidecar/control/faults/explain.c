#include "diag/verdict.h"
#include "sidecar/control/command.h"
#include "sidecar/control/history_args.h"
#include "sidecar/util/json.h"

static int run(struct invocation *invocation)
{
    g_autofree char *path = NULL;
    const GOptionEntry entries[] = {HISTORY_OPTION(&path), {0}};
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    g_autoptr(History) history = history_args_open(path, false, &invocation->problem);
    if (!history)
        return EX_UNAVAILABLE;
    json_auto_t *json = history_args_verdict(history, invocation->argv[0], &invocation->problem);
    if (!json)
        return EX_USAGE;
    if (invocation->json) {
        print_json(json_incref(json));
        return 0;
    }
    g_autoptr(Verdict) verdict = history_args_decode(json, &invocation->problem);
    if (!verdict)
        return EX_UNAVAILABLE;
    g_autofree char *time = format_time(verdict->time);
    print_line("Verdict %lld, %s, in job %s", json_whole(json, "id"), time, verdict->job ?: "");
    verdict_print(stdout, verdict);
    return 0;
}

const struct command command_explain = {
    "explain", "[ID]", "Show the symptoms, rules, probes and decision behind a verdict",
    "  ftctl explain        # the newest\n"
    "  ftctl explain 17\n",
    run};
