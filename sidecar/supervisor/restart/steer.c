/* What ftrun does to a running program from outside: it halts it, ends a hang, and injects faults.
 */
#include "common/clock.h"
#include "sidecar/supervisor/restart/state.h"

#include <math.h>

#define NODE_TIMEOUTS_TO_STOP 3.0
#define NODE_TIMEOUTS_TO_DEADLOCK 30.0
#define LAST_SET_SECONDS 2.0       /* at a halt, for a set that is being written */
#define LONGEST_MOVE_SECONDS 600.0 /* that a move waits for the next set */

enum {
    SAMPLES_TO_AGREE = 5,
    BEATS_TO_KNOW_PACE = 10,
};

void steer_ask_to_stop(struct restart *restart)
{
    struct job *job = restart->job;
    const struct program *program = &restart->program;
    if (job->launch.asked_to_stop)
        return;
    restart->attempt.ask_again_at = clock_now() + job->tick;
    restart->attempt.mark_at_request = restart->attempt.others;
    job->launch.asked_to_stop = program->halt_signal || job->settings->halt_command;
    if (program->halt_signal)
        nodes_broadcast(job, restart_signal_encode(&(struct restart_signal){
                                 .launch = job->launch.number, .signal = program->halt_signal}));
    if (job->settings->halt_command)
        program_run_halt_command(restart);
}

static bool has_waited_enough(const struct restart *restart)
{
    const struct job *job = restart->job;
    const struct attempt *attempt = &restart->attempt;
    double now = clock_now(), waited = now - attempt->asked_at;
    if (job->launch.asked_to_stop && attempt->saved_at > 0)
        return now - attempt->saved_at > job->settings->exit_timeout &&
               (attempt->finding == FOUND_NOTHING ||
                now - attempt->saved_at > job->settings->launch_timeout);
    if (job->launch.asked_to_stop)
        return now - fmax(attempt->asked_at, attempt->changed_at) > job->settings->launch_timeout ||
               waited > job->settings->launch_timeout + LONGEST_MOVE_SECONDS;
    if (attempt->saved_at > 0 || !restart->program.patterns)
        return true;
    if (!job->ladder.halting)
        return waited > fmin(2 * restart->period, LONGEST_MOVE_SECONDS);
    return attempt->round_began > attempt->asked_at && restart->step == STEP_NONE &&
           (attempt->finding == FOUND_NOTHING || waited > LAST_SET_SECONDS);
}

void steer_halt(struct restart *restart)
{
    struct job *job = restart->job;
    struct attempt *attempt = &restart->attempt;
    if (!attempt->ready || (!job->ladder.halting && !job->ladder.moving))
        return;
    if (attempt->asked_at == 0) {
        attempt->next_round = attempt->asked_at = clock_now();
        steer_ask_to_stop(restart);
    }
    if (attempt->saved_at == 0 && attempt->kept_at > attempt->asked_at &&
        attempt->changed_at > attempt->asked_at)
        attempt->saved_at = attempt->kept_at;
    if (!has_waited_enough(restart) && !(task_is_stuck(restart) && !job->launch.asked_to_stop))
        return;
    if (attempt->saved_at == 0 && restart->program.patterns)
        restart_tell(
            restart, "warning: %s, so the work since its last set of restart files is lost",
            job->launch.asked_to_stop
                ? "the program has not saved when it was asked to"
                : "without --halt-signal or --halt-command the program cannot be asked to save");
    job_decide(job, (struct ladder_input){.event = ON_TIMEOUT});
}

static void report_hang(struct restart *restart, double seconds, const char *what)
{
    g_autofree char *cause = g_strdup_printf(
        "the job made no progress for %.1f s: %s (--hang-timeout sets the limit)", seconds, what);
    job_fault(restart->job, "hang", NULL,
              (struct ladder_input){.event = ON_BROKEN, .cause = cause});
}

/* The sidecar sees a stopped rank too, but not behind a wrapper. A whole job is only suspended. */
static bool has_stopped_rank(struct restart *restart, double limit)
{
    struct attempt *attempt = &restart->attempt;
    int stopped = restart->scan.sum.stopped, ranks = restart->job->launch.count;
    if (!attempt->inspecting)
        return false;
    if (stopped == ranks && ranks > 1)
        attempt->silence.beat_at = clock_now();
    if (stopped == 0 || (stopped == ranks && ranks > 1))
        attempt->stopped_since = 0;
    else if (attempt->stopped_since == 0)
        attempt->stopped_since = clock_now();
    return attempt->stopped_since > 0 && clock_now() - attempt->stopped_since > limit;
}

void steer_judge_silence(struct restart *restart)
{
    const struct job *job = restart->job;
    const struct settings *settings = job->settings;
    const struct restart_report *sum = &restart->scan.sum;
    struct attempt *attempt = &restart->attempt;
    bool is_given = settings->hang_timeout > 0;
    if (settings->hang_timeout == TIMEOUT_OFF)
        return;
    if (has_stopped_rank(restart, is_given ? settings->hang_timeout
                                           : NODE_TIMEOUTS_TO_STOP * settings->node_timeout)) {
        report_hang(restart, clock_now() - attempt->stopped_since, "a rank is stopped");
        return;
    }
    struct silence_limits limits = {
        .timeout = settings->hang_timeout,
        .start = settings->launch_timeout,
        .deadlock = NODE_TIMEOUTS_TO_DEADLOCK * settings->node_timeout,
        .sleep = SLEEP_SECONDS,
        .has_started = attempt->changed_at > 0 || attempt->progress_beats > 0,
        .is_regular = attempt->found + restart->resumed >= 2 ||
                      (settings->saves_at_halt && attempt->silence.beats > BEATS_TO_KNOW_PACE) ||
                      attempt->progress_beats >= 2,
        .doubts = restart->doubts};
    double seconds = clock_now() - attempt->silence.beat_at;
    bool was_sampling = attempt->sampling;
    attempt->sampling = seconds >= silence_limit(&attempt->silence, &limits);
    bool is_hang = was_sampling && silence_is_hang(&attempt->silence, &limits, clock_now(),
                                                   job->launch.count - job->launch.ended,
                                                   sum->spinning, sum->asleep);
    attempt->samples = is_hang ? attempt->samples + 1 : 0;
    if (was_sampling && attempt->sampling && !is_hang && first_warning(restart, WARNED_OF_SILENCE))
        journal_tell(&restart->job->journal, "suspicion", json_pack("{s:f}", "seconds", seconds),
                     "no output for %.0f s. That need not be a hang, so the job goes on; "
                     "--hang-timeout sets a limit",
                     seconds);
    if (attempt->samples < (is_given ? 1 : SAMPLES_TO_AGREE))
        return;
    g_autofree char *what =
        g_strdup_printf("its output has not grown; %d of the %d ranks wait in MPI, and %d sleep",
                        sum->spinning, job->launch.count, sum->asleep);
    restart->doubts += !is_given;
    attempt->failed = true;
    report_hang(restart, seconds, what);
}

static bool is_timed(const struct injections *injections, int index)
{
    return injections->all[index].after > 0 && !injections->fired[index];
}

double steer_seconds_to_fault(const struct restart *restart)
{
    const struct injections *injections = &restart->job->injections;
    double next = INFINITY;
    for (int i = 0; i < injections->count; i++)
        if (is_timed(injections, i))
            next = fmin(next, restart->first_launch_at + injections->all[i].after - clock_now());
    return next;
}

/* The stores that go with a rank: its own, or those of the helpers of its host. */
static json_t *list_stores(const struct restart *restart, const struct rank_process *victim)
{
    const struct host_placement *helpers = &restart->helpers.placement;
    if (!restart->program.memory)
        return json_pack("[i]", victim->rank);
    if (hosts_count(&restart->job->hosts) == 1)
        return json_pack("[i]", victim->rank % helpers->workers);
    json_t *stores = json_array();
    for (int i = 0; i < helpers->workers; i++)
        if (helpers->host_of[i] == victim->host->index)
            json_array_append_new(stores, json_integer(i));
    return stores;
}

static void fire(struct restart *restart, const struct injection *injection)
{
    struct job *job = restart->job;
    char spec[INJECT_TEXT_SIZE];
    g_ptr_array_add(job->record.fired, g_strdup(inject_format(injection, spec)));
    record_save(&job->record);
    journal_tell(&job->journal, "inject", json_pack("{s:s}", "spec", spec), "injecting %s", spec);
    if (injection->kind == INJECT_CORRUPT && job->without_stores && restart->current)
        disk_corrupt(restart->program.copies, restart->current);
    for (int i = 0; i < job->launch.count; i++) {
        struct rank_process *process = &job->launch.processes[i];
        if (process->rank != injection->rank || process->ended)
            continue;
        json_auto_t *stores = list_stores(restart, process);
        process->injected |= injection->kind != INJECT_CORRUPT;
        nodes_broadcast(job, restart_inject_encode(&(struct restart_inject){
                                 job->launch.number, i, injection->kind, stores}));
    }
}

/* A resume from a tentative set does not show whether the program reads older files too. */
static void rehearse(struct restart *restart, double now)
{
    struct job_summary *summary = &restart->job->summary;
    if (!restart->program.patterns || restart->is_rehearsed ||
        (restart->attempt.sets == 0 && !restart->has_saved))
        return;
    restart->is_rehearsed = !restart->current->is_tentative || restart->has_saved ||
                            restart->job->settings->saves_at_once;
    if (summary->rehearsed && !restart->is_rehearsed)
        return;
    summary->rehearsed = true;
    fire(restart, &(struct injection){INJECT_KILL, 0, INT64_MAX, now});
}

/* Faults of one time come together. A later one waits until the job runs again. */
void steer_inject(struct restart *restart)
{
    struct job *job = restart->job;
    struct injections *injections = &job->injections;
    bool has_checkpoint = generation_exists(job->record.commit);
    bool is_up = job->without_library || job->has_begun || restart->saw_library
                     ? job->ladder.state == LADDER_RUNNING
                     : job->watchdog.phases && clock_now() > job->launch.started_at + 1;
    for (int i = 0; i < job->launch.count; i++)
        is_up &= !job->launch.processes[i].injected || job->launch.processes[i].ended;
    double due = INFINITY, now = clock_now() - restart->first_launch_at;
    for (int i = 0; is_up && i < injections->count; i++)
        if (is_timed(injections, i) && injections->all[i].after <= now &&
            (injections->all[i].kind != INJECT_CORRUPT || has_checkpoint))
            due = fmin(due, injections->all[i].after);
    for (int i = 0; i < injections->count; i++) {
        if (is_timed(injections, i) && injections->all[i].after == due) {
            injections->fired[i] = true;
            fire(restart, &injections->all[i]);
        }
    }
    if (job->settings->verify && is_up)
        rehearse(restart, now);
}
