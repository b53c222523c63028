#include "diag/verdict.h"
#include "sidecar/control/command.h"
#include "sidecar/control/history_args.h"

static int run(struct invocation *invocation)
{
    g_autofree char *path = NULL;
    const GOptionEntry entries[] = {HISTORY_OPTION(&path), {0}};
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    g_autoptr(History) history = recorded_open(path, false, &invocation->problem);
    if (!history)
        return EX_UNAVAILABLE;
    json_auto_t *verdict = recorded_verdict(history, invocation->argv[0], &invocation->problem);
    if (!verdict)
        return EX_USAGE;
    if (invocation->json) {
        print_json(json_incref(verdict));
        return 0;
    }
    g_autofree char *time = format_time(json_number(verdict, "time"));
    print_line("Verdict %lld, %s, in job %s", json_whole(verdict, "id"), time,
               json_text(verdict, "job"));
    verdict_print(stdout, verdict);
    return 0;
}

const struct command command_explain = {
    "explain", "[ID]", "Show the symptoms, rules, probes and decision behind a verdict",
    "  ftctl explain        # the newest\n"
    "  ftctl explain 17\n",
    run};
