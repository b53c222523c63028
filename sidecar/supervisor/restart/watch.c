/*
 * Looks at a running program in rounds. A round lists the restart files, and then, if any is fresh
 * or there is another reason, has the nodes inspect the ranks. Rounds are as seldom as the pace of
 * the program allows.
 */
#include "common/clock.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/loop.h"
#include "sidecar/util/procfs.h"

#include <math.h>
#include <sysexits.h>

#define SHORTEST_PAUSE 0.045
#define LONGEST_PAUSE 2.0
#define PACE_SHARE 0.04         /* of the time between two sets */
#define LISTING_SHARE 0.05      /* of the time is spent listing, at most */
#define FIRST_DOUBT_SECONDS 2.0 /* for a program to load the library */
#define SUSPENDED_SECONDS 1.0
#define LAST_DOUBT_SECONDS 30.0

static void ask_nodes(struct restart *restart)
{
    const struct attempt *attempt = &restart->attempt;
    restart->step = STEP_ASKING;
    if (attempt->inspecting || restart->program.memory || (attempt->doubt && !attempt->found))
        scan_start(
            restart,
            (struct restart_scan){.inspect = attempt->inspecting, .sample = attempt->sampling},
            true);
    else
        scan_clear(&restart->scan);
}

static void begin_round(struct restart *restart)
{
    const struct program *program = &restart->program;
    struct attempt *attempt = &restart->attempt;
    attempt->round_began = clock_now();
    attempt->inspecting =
        !attempt->ready || attempt->is_final || attempt->finding != FOUND_NOTHING ||
        attempt->sampling ||
        clock_now() > attempt->inspected_at + restart->job->settings->node_timeout;
    if (!program->progress_file && (!program->patterns || program->memory)) {
        ask_nodes(restart);
        return;
    }
    restart->step = STEP_LISTING;
    task_new(restart, disk_list_files)->progress_file = g_strdup(program->progress_file);
    task_start(restart);
}

static bool is_being_written(const struct restart *restart, const GArray *files)
{
    g_autoptr(GHashTable) names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    struct open_file open;
    for (size_t i = 0; i < json_array_size(restart->scan.writing); i++) {
        if (!open_file_from_json(json_array_get(restart->scan.writing, i), &open))
            continue;
        char *path = g_strcompress(open.path);
        g_hash_table_add(names,
                         g_strdup_printf("%" G_GINT64_FORMAT ":%s", open.inode, basename(path)));
        g_hash_table_add(names, path);
    }
    /* A file may have other paths, and on some file systems another inode on each host. */
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        g_autofree char *path = file_path(restart->program.base, file);
        g_autofree char *name =
            g_strdup_printf("%" G_GINT64_FORMAT ":%s", file->inode, basename(path));
        if (file->match &&
            (g_hash_table_contains(names, path) || g_hash_table_contains(names, name)))
            return true;
    }
    return false;
}

static bool ranks_are_whole(struct restart *restart)
{
    const struct job *job = restart->job;
    const struct restart_report *sum = &restart->scan.sum;
    struct attempt *attempt = &restart->attempt;
    attempt->most_in_mpi = MAX(attempt->most_in_mpi, sum->in_mpi);
    return is_running(job) && sum->running + job->launch.workers_done >= job->launch.count &&
           sum->in_mpi + job->launch.workers_done >= attempt->most_in_mpi;
}

static void take_set(struct restart *restart, struct set *set)
{
    struct attempt *attempt = &restart->attempt;
    bool is_admitted = trial_admits(restart, set);
    const struct set *last = restart->pending ?: restart->current;
    if (attempt->found++ == 0 && restart->resumed && last && !attempt->has_read) {
        restart_tell(restart,
                     "warning: the program has not read %s, so it has started from the beginning; "
                     "see --resume-args",
                     last->file);
        restart->job->summary.ignored_set = true;
        attempt->counts_anew = true;
    } else if (attempt->found == 1 && restart->resumed) {
        restart->job->summary.resumed_from_set = true;
    }
    restart->period = fmax(restart->period,
                           clock_now() - fmax(attempt->found_at, restart->job->launch.started_at));
    attempt->found_at = clock_now();
    if (attempt->found == 1)
        attempt->first_found_at = attempt->found_at;
    attempt->writing_seconds =
        attempt->open_since > 0 ? fmax(attempt->changed_at - attempt->open_since, 0) : 0;
    attempt->open_since = 0;
    if (!is_admitted) {
        set_free(set);
        return;
    }
    set->number = (last && !attempt->counts_anew ? last->number : 0) + 1;
    attempt->counts_anew = false;
    reading_carry_older(restart, set);
    set_free(restart->pending);
    restart->pending = set;
    outputs_note(restart);
}

static void look_for_set(struct restart *restart, const GArray *files)
{
    struct attempt *attempt = &restart->attempt;
    struct look look = {.now = clock_now(),
                        .kind = attempt->is_final      ? LOOK_FINAL
                                : !attempt->inspecting ? LOOK_LISTED
                                : ranks_are_whole(restart) && !is_being_written(restart, files)
                                    ? LOOK_CLOSED
                                    : LOOK_BUSY,
                        .idle = restart->scan.sum.idle - (clock_now() - attempt->round_began),
                        .others_idle = restart->scan.sum.others_idle,
                        .ran_after = attempt->round_began - restart->scan.sum.paused,
                        .beat_at = attempt->output_at};
    struct set *set;
    attempt->finding = finder_look(restart->finder, files, &look, &set);
    attempt->has_read |= restart->scan.sum.read;
    if (look.kind == LOOK_BUSY && attempt->finding != FOUND_NOTHING && attempt->open_since == 0)
        attempt->open_since = look.now;
    if (attempt->finding == FOUND_CHANGE)
        attempt->changed_at = look.now;
    if (attempt->finding == FOUND_REST)
        trial_start_over(restart);
    if (attempt->finding == FOUND_SET) {
        take_set(restart, set);
        attempt->finding = FOUND_NOTHING;
    }
    if (attempt->finding == FOUND_NOTHING)
        attempt->part_since = 0;
    else if (attempt->part_since == 0)
        attempt->part_since = look.now;
}

static void look_for_saved_set(struct restart *restart, const GArray *files)
{
    struct set *set = restart->attempt.is_final ? saving_take_set(restart, files) : NULL;
    restart->attempt.has_read |= restart->scan.sum.read;
    if (set)
        take_set(restart, set);
}

/* The heartbeat: the launcher passing output on, the progress file, or any file that is listed. */
static void note_heartbeat(struct restart *restart, const GArray *files)
{
    struct attempt *attempt = &restart->attempt;
    const char *progress_file = restart->program.progress_file;
    uint64_t traffic = process_traffic(subprocess_pid(restart->job->launch.mpirun));
    uint64_t progress = restart->progress, others = listing_mark(files);
    for (guint i = 0; files && i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        if (progress_file && !file->match && g_str_has_suffix(progress_file, file->path))
            progress += (uint64_t)(file->size + file->mtime);
    }
    bool grew = traffic != attempt->traffic || progress != attempt->progress;
    if (attempt->ready && grew) {
        attempt->output_at = clock_now();
        job_cost_progress(restart->job);
    }
    if (attempt->ready && (grew || others != attempt->others))
        silence_break(&attempt->silence, clock_now());
    attempt->progress_beats += attempt->ready && progress != attempt->progress;
    attempt->traffic = traffic;
    attempt->progress = progress;
    if (restart->job->settings->saves_at_halt && others != attempt->others)
        attempt->changed_at = clock_now();
    attempt->others = others;
}

/* Returns the seconds until the next look at a program for which no option of ours is given. */
static double look_for_library(struct restart *restart)
{
    const struct restart_report *sum = &restart->scan.sum;
    double age = clock_now() - restart->job->launch.started_at;
    restart->saw_library |= sum->linked > 0;
    if (!restart->saw_library && sum->running > 0 && (sum->in_mpi > 0 || age > LAST_DOUBT_SECONDS))
        warn_of_library_options(restart, false);
    return FIRST_DOUBT_SECONDS;
}

static void end_round(struct restart *restart)
{
    struct job *job = restart->job;
    struct attempt *attempt = &restart->attempt;
    const struct restart_report *sum = &restart->scan.sum;
    double now = clock_now();
    restart->step = STEP_NONE;
    attempt->next_round = now + job->tick;
    if (restart->scan.failed)
        return;
    if (!job->without_library) {
        attempt->next_round = now + look_for_library(restart);
        return;
    }
    g_autoptr(GArray) files = restart->program.memory ? scan_merge_files(&restart->scan)
                                                      : g_steal_pointer(&restart->files);
    if (files)
        stop_files_leave_out(restart, files);
    if (attempt->inspecting)
        attempt->inspected_at = now;
    if (is_running(job))
        note_heartbeat(restart, files);
    if (is_running(job) && !attempt->ready &&
        sum->running + job->launch.workers_done >= job->launch.count)
        resume_announce(restart);
    if (restart->program.patterns && files && (attempt->ready || attempt->is_final) &&
        !trial_is_failed(restart))
        (job->settings->saves_at_halt ? look_for_saved_set : look_for_set)(restart, files);
    if (is_running(job) && attempt->ready) {
        steer_judge_silence(restart);
        warn_of_no_set(restart);
    }

    double pace =
        PACE_SHARE * (attempt->finding == FOUND_NOTHING ? finder_pause(restart->finder, now)
                                                        : now - attempt->changed_at);
    double longest = job->settings->hang_timeout > 0
                         ? fmin(LONGEST_PAUSE, job->settings->hang_timeout / 4)
                         : LONGEST_PAUSE;
    attempt->next_round = now + fmax(fmax(fmin(pace, longest), SHORTEST_PAUSE),
                                     restart->listing_seconds / LISTING_SHARE);
}

static bool capture_is_due(const struct restart *restart)
{
    const struct interval *interval = &restart->job->settings->interval;
    const struct attempt *attempt = &restart->attempt;
    bool too_soon = interval->kind == INTERVAL_SECONDS && attempt->sets > 0 &&
                    attempt->asked_at == 0 && !attempt->is_over && !attempt->needs_trial &&
                    clock_now() < attempt->kept_at + interval->seconds;
    return restart->pending && !too_soon && clock_now() >= restart->retry_at;
}

static void advance(struct restart *restart)
{
    if (task_is_stuck(restart) && first_warning(restart, WARNED_OF_DISK))
        restart_tell(restart, "warning: the file system of the restart files does not answer; the "
                              "job goes on without new checkpoints");
    if (restart->step == STEP_LISTING && !restart->thread) {
        struct disk_task *task = restart->task;
        if (task->result < 0 && first_warning(restart, WARNED_OF_DISK))
            restart_tell(restart, "warning: the restart files cannot be watched: %s",
                         task->problem.text);
        g_clear_pointer(&restart->files, g_array_unref);
        restart->files = g_steal_pointer(&task->files);
        restart->progress = (uint64_t)(task->progress.size + task->progress.mtime);
        restart->listing_seconds = fmin(task->seconds, 2 * restart->listing_seconds + 1e-3);
        ask_nodes(restart);
    }
    if (restart->step == STEP_ASKING && scan_is_over(restart)) {
        end_round(restart);
        if (capture_is_due(restart))
            capture_begin(restart);
    }
    capture_advance(restart);
}

static bool wants_rounds(struct restart *restart)
{
    const struct job *job = restart->job;
    if (job->without_library)
        return true;
    return !job->has_begun && !restart->saw_library && warn_of_library_options(restart, true) &&
           clock_now() > job->launch.started_at + FIRST_DOUBT_SECONDS;
}

/* Time for which ftrun was suspended, as the whole job will have been, is no silence. */
static void discount_suspension(struct restart *restart)
{
    struct attempt *attempt = &restart->attempt;
    double now = clock_now(), late = now - attempt->ticked_at - restart->job->tick;
    if (attempt->ticked_at > 0 && late > SUSPENDED_SECONDS) {
        attempt->silence.beat_at = fmin(attempt->silence.beat_at + late, now);
        attempt->stopped_since = 0;
    }
    attempt->ticked_at = now;
}

void watch_tick(struct restart *restart)
{
    struct job *job = restart->job;
    const struct attempt *attempt = &restart->attempt;
    if (!restart->watching)
        return;
    discount_suspension(restart);
    if (job->without_library && (restart->saw_library || restart->scan.sum.linked))
        job_stop(job, EX_USAGE,
                 "this program links libftckpt, which takes its checkpoints; leave out --app, "
                 "--restart-files, --progress-file, --halt-signal and --halt-command");
    if (restart->step == STEP_NONE && is_running(job) && clock_now() >= attempt->next_round &&
        wants_rounds(restart))
        begin_round(restart);
    advance(restart);
    if (is_running(job)) {
        steer_inject(restart);
        steer_halt(restart);
        saving_ask_if_due(restart);
        trial_relaunch_if_due(restart);
    }
    double pause = restart->step == STEP_NONE && job->without_library
                       ? attempt->next_round - clock_now()
                       : job->tick;
    loop_after(restart->timer,
               CLAMP(fmin(pause, steer_seconds_to_fault(restart)), 0.01, job->tick));
}

static void come_to_rest(struct restart *restart)
{
    for (advance(restart); restart->step != STEP_NONE; advance(restart)) {
        if (restart->job->hurried || task_is_stuck(restart)) {
            task_abandon(restart);
            restart->step = STEP_NONE;
            return;
        }
        job_wait(restart->job, restart->job->tick);
    }
}

void watch_finish(struct restart *restart, bool is_final)
{
    restart->watching = false;
    if (restart->step == STEP_LISTING || restart->step == STEP_ASKING)
        restart->step = STEP_NONE;
    come_to_rest(restart);
    restart->retry_at = 0;
    restart->attempt.is_over = true;
    restart->attempt.is_final = is_final && restart->program.patterns;
    if (restart->attempt.is_final)
        begin_round(restart);
    else if (restart->pending &&
             (!restart->program.memory || restart->helpers.state == HELPERS_READY))
        capture_begin(restart);
    come_to_rest(restart);
    g_clear_pointer(&restart->pending, set_free);
}
