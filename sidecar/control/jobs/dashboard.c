#include "diag/verdict.h"
#include "sidecar/control/command.h"
#include "sidecar/control/running.h"
#include "sidecar/messages/diagnosis.h"

static int run(struct invocation *invocation)
{
    g_autofree char *option = NULL;
    const GOptionEntry entries[] = {JOB_OPTION(&option), {0}};
    if (command_parse(invocation, entries, 0, 1) < 0)
        return EX_USAGE;
    const char *name = invocation->count ? invocation->argv[0] : option;
    g_autoptr(GPtrArray) jobs = running_jobs(name);
    const struct running_job *job = running_only(jobs, name, &invocation->problem);
    json_auto_t *answer =
        job ? running_ask(job, ADDRESS_ROOT, "dashboard.link", NULL, &invocation->problem) : NULL;
    if (!answer)
        return EX_UNAVAILABLE;
    struct dashboard_answer served;
    if (!dashboard_answer_from_json(answer, &served) || !*served.link)
        return command_fail(invocation, EX_UNAVAILABLE, "%s was started without a dashboard",
                            job->reply.job);
    if (invocation->json)
        print_json(json_incref(answer));
    else
        print_line("%s", served.link);
    return 0;
}

const struct command command_dashboard = {"dashboard", "[JOB]",
                                          "Print the link to a running dashboard, with its token",
                                          "  ftctl dashboard\n"
                                          "  ftctl dashboard climate\n",
                                          run};
