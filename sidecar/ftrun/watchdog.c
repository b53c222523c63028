#include "sidecar/ftrun/watchdog.h"

#include "common/clock.h"
#include "sidecar/ftrun/job.h"
#include "sidecar/ftrun/reports.h"
#include "sidecar/ftrun/stall.h"

#include <math.h>
#include <sysexits.h>

#define SLOWER 10.0 /* than ever before, and it is no longer just slow */
#define SURVEY_SECONDS 5.0
#define IDLE_HALT_SECONDS 2.0 /* for a halt, when there is nothing to save yet */
#define HALT_STEPS 50         /* the workers take some steps to agree on a halt */

static void moved(struct watchdog *watchdog)
{
    watchdog->moved_at = clock_now();
    watchdog->surveyed_at = watchdog->next_survey_at = 0;
}

void watchdog_begin(struct job *job)
{
    struct watchdog *watchdog = &job->watchdog;
    watchdog->computing = watchdog->all_started = false;
    watchdog->phases = 0;
    watchdog->first_step = INT64_MAX;
    moved(watchdog);
}

void watchdog_ready(struct job *job, int64_t step)
{
    job->watchdog.first_step = step;
    job->watchdog.all_started = true;
    moved(&job->watchdog);
}

static enum disposition on_progress(void *state, const struct message *message)
{
    struct job *job = state;
    struct watchdog *watchdog = &job->watchdog;
    if (message_integer(message, "launch") != job->launch.number)
        return MESSAGE_HANDLED;
    job->launch.heard = true;
    moved(watchdog);
    watchdog->phases = message_integer(message, "phases");
    watchdog->gap = fmax(watchdog->gap, message_number(message, "gap"));
    if (watchdog->phases & 1 << PHASE_CHECKPOINTING)
        watchdog->checkpointing_at = clock_now();
    if (!(watchdog->phases & 1 << PHASE_COMPUTING))
        return MESSAGE_HANDLED;
    if (!watchdog->computing)
        watchdog->start_up = fmax(watchdog->start_up, clock_now() - job->launch.started_at);
    watchdog->computing = true;
    /* Ranks that have rolled back may report before the recovery does, which counts the loss. */
    int64_t step = message_integer(message, "step");
    job->step = MAX(job->step, step);
    watchdog->seen_steps |= step - 1 > watchdog->first_step;
    return MESSAGE_HANDLED;
}

static struct stall_limits find_limits(const struct job *job)
{
    const struct settings *settings = job->settings;
    const struct watchdog *watchdog = &job->watchdog;
    struct stall_limits limits = {
        .step = settings->hang_timeout == TIMEOUT_OFF ? INFINITY : settings->hang_timeout,
        .start = watchdog->start_up > 0
                     ? fmax(settings->launch_timeout, SLOWER * watchdog->start_up)
                     : INFINITY,
        .repair = settings->repair_timeout,
        .exit = settings->exit_timeout,
        .guessed = settings->hang_timeout == TIMEOUT_AUTO,
        .learned = watchdog->seen_steps,
        .repairing = job->ladder.state == LADDER_REPAIRING,
        .repaired = job->launch.repaired,
        .deserted = job->launch.deserter != NULL,
    };
    /* Long enough for a silent node to be named first. */
    if (limits.guessed)
        limits.step =
            ldexp(fmax(3 * settings->node_timeout, SLOWER * watchdog->gap), watchdog->doubts);
    if (settings->hang_timeout == TIMEOUT_OFF)
        limits.start = INFINITY;
    return limits;
}

static double earliest_limit(const struct job *job, const struct stall_limits *limits)
{
    double earliest = fmin(limits->step, limits->start);
    if (job->ladder.state != LADDER_RUNNING || job->watchdog.phases & 1 << PHASE_REPAIRING)
        earliest = fmin(earliest, limits->repair);
    if (!job->watchdog.all_started)
        earliest = fmin(earliest, job->settings->launch_timeout);
    if (limits->deserted || (limits->repaired && job->watchdog.phases & 1 << PHASE_FINISHED))
        earliest = fmin(earliest, limits->exit);
    return earliest;
}

static void survey(struct job *job, bool closely)
{
    struct watchdog *watchdog = &job->watchdog;
    if (!watchdog->evidence)
        watchdog->evidence = g_array_new(FALSE, FALSE, sizeof(struct evidence));
    g_array_set_size(watchdog->evidence, 0);
    watchdog->still = INFINITY;
    watchdog->surveyed_at = clock_now();
    json_t *body = json_pack("{s:i, s:i, s:b}", "launch", job->launch.number, "survey",
                             ++watchdog->survey, "closely", closely);
    module_send(job->root, ADDRESS_ALL, message_new("job.survey", body));
}

static enum disposition on_evidence(void *state, const struct message *message)
{
    struct job *job = state;
    struct watchdog *watchdog = &job->watchdog;
    const struct rank_process *process = reports_find_process(job, message);
    if (!process || watchdog->surveyed_at == 0 ||
        message_integer(message, "survey") != watchdog->survey)
        return MESSAGE_HANDLED;
    struct evidence evidence = {.process = (int)(process - job->launch.processes),
                                .phase = (enum status_phase)message_integer(message, "phase"),
                                .activity = (enum activity)message_integer(message, "activity")};
    g_array_append_val(watchdog->evidence, evidence);
    watchdog->still = fmin(watchdog->still, message_number(message, "still"));
    return MESSAGE_HANDLED;
}

static void kill_blamed(struct job *job)
{
    static const char *const manners[] = {[ACTIVITY_STOPPED] = "is stopped",
                                          [ACTIVITY_ASLEEP] = "sleeps",
                                          [ACTIVITY_BUSY] = "is busy outside MPI",
                                          [ACTIVITY_WORKING] = "reads or writes"};
    for (unsigned i = 0; i < job->watchdog.evidence->len; i++) {
        const struct evidence *evidence =
            &g_array_index(job->watchdog.evidence, struct evidence, i);
        struct rank_process *process = &job->launch.processes[evidence->process];
        if (!evidence->blamed)
            continue;
        g_autofree char *who = reports_name_process(job, process);
        if (process->hung) {
            g_autofree char *cause = g_strdup_printf("%s cannot be killed", who);
            job_fault(job, "hang", NULL, (struct ladder_input){.event = ON_BROKEN, .cause = cause});
            return;
        }
        journal_tell(&job->journal, "stall",
                     json_pack("{s:i, s:f}", "rank", process->rank, "seconds", job->watchdog.still),
                     "no progress for %.1f s, and %s %s", job->watchdog.still, who,
                     evidence->activity <= ACTIVITY_WORKING ? manners[evidence->activity]
                                                            : "hangs");
        process->hung = true;
        advice_report_hang(job, hosts_at(&job->hosts, process->host), process->rank);
        launch_kill_process(job, evidence->process);
    }
}

static void relaunch_stalled(struct job *job, double seconds)
{
    static const char *const stages[] = {[LADDER_STARTING] = "the launch",
                                         [LADDER_RUNNING] = "the job",
                                         [LADDER_REPAIRING] = "the repair"};
    enum ladder_state state = job->ladder.state;
    g_autofree char *cause =
        g_strdup_printf("%s made no progress for %.1f s%s", stages[state], seconds,
                        state == LADDER_RUNNING ? ", and no one rank is to blame" : "");
    job_fault(job,
              state == LADDER_STARTING  ? "launch"
              : state == LADDER_RUNNING ? "hang"
                                        : "repair",
              NULL,
              (struct ladder_input){
                  .event = ON_BROKEN, .own_fault = state == LADDER_RUNNING, .cause = cause});
}

static void stop_deserted(struct job *job)
{
    g_autofree char *who = reports_name_process(job, job->launch.deserter);
    g_autofree char *why =
        g_strdup_printf("%s exited with status 0 while the others wait for it in MPI", who);
    job_stop(job, EX_UNAVAILABLE, why);
}

/* Whether ranks may be silent only because the tree is. */
static bool tree_is_in_doubt(const struct job *job)
{
    for (int i = 0; i < job->launch.count; i++)
        if (tree_verdict(job->tree, hosts_at(&job->hosts, job->launch.processes[i].host)->name) !=
            NODE_ALIVE)
            return true;
    return tree_is_examining(job->tree);
}

static void judge(struct job *job, const struct stall_limits *limits)
{
    struct watchdog *watchdog = &job->watchdog;
    int answers = (int)watchdog->evidence->len;
    bool complete = answers >= job->launch.count - job->launch.ended;
    double idle = clock_now() - watchdog->moved_at;
    watchdog->surveyed_at = 0;
    watchdog->next_survey_at = clock_now() + fmax(job->tick, idle / 4);
    watchdog->all_started |= complete;
    if (!complete && tree_is_in_doubt(job) &&
        idle < SLOWER * (limits->step + job->settings->node_timeout))
        return;
    if (!watchdog->all_started) {
        if (idle >= job->settings->launch_timeout && !tree_is_in_doubt(job))
            relaunch_stalled(job, idle);
        return;
    }

    enum stall_verdict verdict =
        stall_judge((void *)watchdog->evidence->data, answers, watchdog->still, limits);
    if (verdict == STALL_WAIT)
        return;
    if (verdict == STALL_LOOK_CLOSELY) {
        survey(job, true);
        return;
    }
    watchdog->doubts += limits->guessed && job->ladder.state == LADDER_RUNNING;
    if (verdict == STALL_DESERTED)
        stop_deserted(job);
    else if (verdict == STALL_BLAMED && complete)
        kill_blamed(job);
    else
        relaunch_stalled(job, watchdog->still);
    moved(watchdog);
    watchdog->next_survey_at = clock_now() + SURVEY_SECONDS;
}

void watchdog_check(struct job *job)
{
    struct watchdog *watchdog = &job->watchdog;
    struct stall_limits limits = find_limits(job);
    double now = clock_now();
    if (watchdog->surveyed_at > 0) {
        if ((int)watchdog->evidence->len >= job->launch.count - job->launch.ended ||
            now > watchdog->surveyed_at + fmin(SURVEY_SECONDS, 2 * job->settings->launch_timeout))
            judge(job, &limits);
    } else if (now >= watchdog->next_survey_at &&
               now - watchdog->moved_at >= earliest_limit(job, &limits)) {
        survey(job, false);
    }
}

bool watchdog_halt_is_overdue(const struct job *job)
{
    if (!job->ladder.halting && !job->ladder.moving)
        return false;
    double waited = clock_now() - MAX(job->halt_asked_at, job->watchdog.checkpointing_at);
    if (job->ladder.state == LADDER_STARTING)
        return waited > IDLE_HALT_SECONDS;
    return waited > job->settings->launch_timeout + HALT_STEPS * job->watchdog.gap;
}

void watchdog_subscribe(struct module *module)
{
    module_subscribe(module, "job.progress", on_progress);
    module_subscribe(module, "rank.evidence", on_evidence);
}
