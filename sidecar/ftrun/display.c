#include "sidecar/ftrun/display.h"

#include "sidecar/dashboard/dashboard.h"
#include "sidecar/ftrun/control.h"
#include "sidecar/ftrun/job.h"

#include <unistd.h>

static json_t *describe(void *job)
{
    return control_describe(job);
}

static void on_event(void *dashboard, json_t *event)
{
    dashboard_note_event(dashboard, event);
}

int display_open(struct job *job, struct problem *problem)
{
    const struct settings *settings = job->settings;
    struct dashboard_options options = {
        .name = job->name,
        .advisor = job->advice.advisor,
        .history = job->advice.history,
        .serve =
            settings->dashboard || settings->dashboard_listen || settings->dashboard_token_file,
        .listen = settings->dashboard_listen,
        .token_file = settings->dashboard_token_file,
        .describe_job = describe,
        .argument = job,
    };
    if (!(job->dashboard = dashboard_open(job->base, &options, problem)))
        return -1;
    job->journal.listen = on_event;
    job->journal.listener = job->dashboard;

    /* Others may read a batch job's log, so only a terminal is shown the token. */
    bool with_token = isatty(STDERR_FILENO);
    g_autofree char *link = dashboard_link(job->dashboard, with_token);
    if (link)
        say("dashboard: %s%s", link,
            with_token ? "" : " (\"ftctl dashboard\" prints the link with its token)");
    return 0;
}

void display_save(struct job *job)
{
    struct problem problem;
    if (dashboard_save(job->dashboard, &problem) < 0)
        say("warning: \"ftctl report\" will not know of this job: %s", problem.text);
}

void display_close(struct job *job)
{
    job->journal.listen = NULL;
    g_clear_pointer(&job->dashboard, dashboard_close);
}
