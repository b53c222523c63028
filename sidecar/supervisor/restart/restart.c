#include "sidecar/supervisor/restart/restart.h"

#include "common/clock.h"
#include "common/status.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"
#include "sidecar/util/loop.h"

#include <inttypes.h>

/* A failure this soon after a resume, and before any new set, may be the fault of the old one. */
#define EARLY_SECONDS 300.0
#define SLOWEST_READ_BYTES_PER_SECOND 20e6

enum {
    CRASHES_TO_GO_BACK = 2,
    LEAST_HELPERS = 2, /* so that one host has two copies */
};

static void on_timer(LOOP_EVENT, void *restart)
{
    watch_tick(restart);
}

static int open_restart(struct job *job, struct problem *problem)
{
    const struct settings *settings = job->settings;
    struct restart *restart = job->restart = g_new0(struct restart, 1);
    restart->job = job;
    restart->timer = evtimer_new(job->base, on_timer, restart);
    restart->helpers.output = g_string_new(NULL);
    restart->helpers.errors = g_string_new(NULL);
    const struct program *program = &restart->program;
    if (program_read(&restart->program, job, problem) < 0)
        return -1;
    restart->finder = finder_new(program->is_told_file || settings->saves_at_once);
    if (settings->saves_at_once)
        trial_assume_no_parts(restart);
    job->memory_dir = program->memory;
    job->without_stores = program->patterns && !program->memory;
    job->without_library = program->patterns || settings->progress_file || settings->halt_signal ||
                           settings->halt_command;
    return warn_at_start(restart, problem) < 0 ? -1 : resume_open(restart, problem);
}

static enum disposition on_exit_report(void *state, const struct message *message)
{
    struct restart *restart = state;
    struct rank_exit report;
    if (rank_exit_from_json(message->body, &report) &&
        report.launch == restart->job->launch.number) {
        restart->saw_library |= report.phase != PHASE_LAUNCHED;
        restart->attempt.failed |=
            report.ending == ENDING_SIGNALLED && signal_is_crash(report.code);
    }
    return MESSAGE_PASS;
}

static void *start_at_root(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    module_subscribe(module, "restart.answer", scan_take_answer);
    module_subscribe(module, "restart.ran", program_take_answer);
    module_subscribe(module, "rank.exit", on_exit_report);
    return module_argument(module);
}

static int attach(struct job *job, struct problem *problem)
{
    static const struct module_type type = {MODULE_ABI, "restart-root", LEVEL_ROOT, start_at_root,
                                            NULL};
    struct restart *restart = job->restart;
    struct record *record = &job->record;
    if ((restart->program.patterns || restart->program.halt_text) &&
        !json_is_object(json_object_get(record->restart, "outputs"))) {
        json_decref(record->restart);
        record->restart = json_pack("{s:{}}", "outputs");
    }
    if (restart->program.memory) {
        json_int_t stored =
            generation_exists(record->commit) ? json_whole(record->restart, "helpers") : 0;
        int count = stored > 0 && stored <= RANKS_MAX
                        ? (int)stored
                        : MAX(hosts_count(&job->hosts), LEAST_HELPERS);
        json_object_set_new(record->restart, "helpers", json_integer(count));
        placement_init(&restart->helpers.placement, count, 0, 0);
        restart->helpers.had_hosts = g_new0(bool, (size_t)hosts_count(&job->hosts));
        job->store_placement = &restart->helpers.placement;
    }
    restart->scan.gather.tree = job->tree;
    restart->scan.gather.root = tree_add_module(job->tree, &type, restart, problem);
    return restart->scan.gather.root ? 0 : -1;
}

static void place(struct job *job)
{
    if (!job->restart->program.memory)
        return;
    helpers_stop(&job->restart->helpers);
    helpers_place(job->restart);
}

static bool prepare(struct job *job)
{
    struct restart *restart = job->restart;
    if (job->launch.number > 0)
        warn_of_first_relaunch(restart);
    restart->attempt = (struct attempt){0};
    if (!resume_prepare(restart))
        return false;
    if (job->launch.number == 0)
        restart->first_launch_at = clock_now();
    restart->watching = true;
    loop_after(restart->timer, 0);
    return true;
}

static void retry(struct job *job, const char *why)
{
    g_autofree char *cause = g_strdup_printf("%s%s", job->ladder.cause.text, why);
    job_fault(job, "exit", json_pack("{s:i}", "status", job->ladder.status),
              (struct ladder_input){
                  .event = ON_RETRY, .cause = cause, .own_fault = !job->without_library});
}

static bool has_failed_early(const struct restart *restart)
{
    return restart->resumed && restart->attempt.found == 0 &&
           clock_now() - restart->job->launch.started_at <
               EARLY_SECONDS + (double)set_bytes(restart->current) / SLOWEST_READ_BYTES_PER_SECOND;
}

static void pass_over_current(struct restart *restart)
{
    restart->ceiling = restart->current->generation;
    restart->early_failures = 0;
    restart->job->summary.refused_set = true;
    restart_tell(restart,
                 "the program fails early from set %" PRId64
                 " of the restart files, so the one before is tried",
                 restart->current->number);
}

static void review(struct job *job)
{
    struct restart *restart = job->restart;
    const struct program *program = &restart->program;
    const struct ladder *ladder = &job->ladder;
    int status = ladder->quit ? ladder->status & 0xff : 0;
    bool has_obeyed = job->launch.asked_to_stop && (ladder->quit || ladder->status == 0);
    bool is_retried =
        status && !ladder->halting && (program->retried[status] || program->retries_any);
    /* A status that was named may be the program's way to say that it has saved. */
    bool has_saved = job->launch.own_exits == job->launch.count &&
                     (has_obeyed || (is_retried && program->retried[status]));
    if (job->launch.asked_to_stop)
        stop_files_note_halt(restart);
    else
        stop_files_judge_end(restart);
    watch_finish(restart, has_saved || trial_needs_last_files(restart));
    if (trial_review(restart))
        return;
    if (has_obeyed && program->patterns && restart->attempt.finding != FOUND_NOTHING)
        restart_tell(restart, "warning: the program's last restart files are no whole set: %s",
                     finder_obstacle(restart->finder));
    bool is_early = has_failed_early(restart) && !ladder->halting;
    bool was_to_save = has_obeyed && !ladder->halting && !ladder->moving;
    restart->has_saved = was_to_save && restart->attempt.sets > 0;
    if (was_to_save && !restart->has_saved) {
        job_fault(job, "exit", json_pack("{s:i}", "status", status),
                  (struct ladder_input){.event = ON_RETRY,
                                        .cause = "the program was asked to save and stop, and has "
                                                 "left no restart files that could be kept"});
    } else if (has_obeyed) {
        job_decide(job, (struct ladder_input){.event = ON_OBEYED, .number = was_to_save});
    } else if (is_retried) {
        retry(job, ", which --retry-on-exit counts as a crash");
        restart->attempt.failed = true;
    } else if (status && is_early && ladder->restarts < ladder->max_restarts) {
        restart->refused_status = status;
        restart->refusal = ladder->cause;
        retry(job, "");
        pass_over_current(restart);
        return;
    }
    if (restart->attempt.failed && is_early && ladder->status == STATUS_GO_ON &&
        ++restart->early_failures >= CRASHES_TO_GO_BACK)
        pass_over_current(restart);
}

static void conclude(struct job *job)
{
    struct restart *restart = job->restart;
    restart->watching = false;
    helpers_stop(&restart->helpers);
    if (restart->program.patterns)
        resume_conclude(restart);
    /* A job too short for the early warning may be the trial of a long one. */
    if (job->ladder.status == 0 && job->settings->durable && !job->has_begun &&
        !restart->saw_library)
        warn_of_library_options(restart, false);
}

static void close_restart(struct job *job)
{
    struct restart *restart = job->restart;
    if (!restart)
        return;
    task_abandon(restart);
    scan_clear(&restart->scan);
    placement_clear(&restart->helpers.placement);
    g_free(restart->helpers.had_hosts);
    g_string_free(restart->helpers.output, TRUE);
    g_string_free(restart->helpers.errors, TRUE);
    json_decref(restart->helpers.json);
    finder_free(restart->finder);
    g_clear_pointer(&restart->files, g_array_unref);
    set_free(restart->pending);
    set_free(restart->current);
    event_free(restart->timer);
    program_clear(&restart->program);
    g_strfreev(job->command);
    g_free(restart);
}

const struct restart_hooks restart_hooks = {open_restart, attach,   place,        prepare,
                                            review,       conclude, close_restart};
