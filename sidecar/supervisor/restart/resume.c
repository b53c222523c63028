/* Before a launch: chooses a set, puts it back, and keeps the output that the program may empty. */
#include "common/clock.h"
#include "common/status.h"
#include "sidecar/supervisor/notes.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"

#include <inttypes.h>
#include <sysexits.h>
#include <unistd.h>

#define INPUT_NANOSECONDS 60000000000LL /* files this close to the newest may be one set */

enum {
    MOST_FAILED_RESTORES = 3,
};

static bool is_of_job(const struct restart *restart, const struct set *set)
{
    return set->generation.run >= restart->job->record.born;
}

/* The record on this host may be missing, or know less than the copies do. */
int resume_open(struct restart *restart, struct problem *problem)
{
    struct record *record = &restart->job->record;
    if (!restart->job->without_stores || !restart->job->named)
        return 0;
    task_new(restart, disk_list_sets);
    if (task_run(restart, problem) < 0)
        return job_is_fresh(restart->job) ? 0 : -1;
    const struct set *set = restart->task->sets->len ? restart->task->sets->pdata[0] : NULL;
    if (!set || set->number == 0 || !is_of_job(restart, set) ||
        generation_compare(set->generation, record->commit) <= 0)
        return 0;
    if (!record_from_json(record, set->record))
        return problem_set(problem,
                           "the sets in %s do not say whose they are; --fresh discards them",
                           restart->program.copies);
    record->commit = set->generation;
    record->step = MAX(record->step, set->number);
    return 0;
}

static bool stop(struct restart *restart, int status, const char *why)
{
    job_stop(restart->job, status, why);
    return false;
}

/* The program has refused a set, and there is none before it. */
static bool stop_refused(struct restart *restart)
{
    problem_describe(&restart->refusal, "%s, and no older set of restart files is kept",
                     restart->refusal.text);
    return stop(restart, restart->refused_status, restart->refusal.text);
}

static void adopt(struct restart *restart, struct set *set)
{
    set_free(restart->current);
    restart->current = set;
}

/* Set 0. The program may read a file that is there already, and later overwrite it. */
static void keep_first_files(struct restart *restart)
{
    struct problem problem;
    task_new(restart, disk_list_files);
    if (task_run(restart, &problem) < 0)
        return;
    g_autoptr(set_t) set = g_new(struct set, 1);
    *set = (struct set){capture_next_generation(restart), .ranks = restart->job->placement.workers,
                        .files = g_steal_pointer(&restart->task->files)};
    int64_t newest = 0;
    for (guint i = 0; i < set->files->len; i++)
        newest = MAX(newest, file_at(set->files, i)->mtime);
    json_object_set_new(restart->job->record.restart, "inputs_until", json_integer(newest));
    for (guint i = 0; i < set->files->len; i++)
        if (file_at(set->files, i)->mtime > newest - INPUT_NANOSECONDS ||
            restart->job->settings->saves_at_halt)
            file_at(set->files, i)->role = ROLE_CARRIED;
    if (set->files->len && restart->program.resume_args)
        restart_tell(restart,
                     "%s is there already, but is no checkpoint of this job, so the program gets "
                     "its first arguments",
                     file_at(set->files, 0)->path);
    task_new(restart, disk_copy)->set = g_steal_pointer(&set);
    if (task_run(restart, &problem) == 0) {
        set = g_steal_pointer(&restart->task->set);
        task_new(restart, disk_seal)->set = set_copy(set);
    }
    if (set && task_run(restart, &problem) == 0) {
        restart->first = set->generation;
        adopt(restart, g_steal_pointer(&set));
    } else if (*problem.text) {
        restart_tell(
            restart,
            "warning: the program may have no checkpoints: %s; --durable gives them another place",
            problem.text);
    }
}

/* From the second set on, set 0 is kept only for starting over. */
static void choose_sets(struct restart *restart, GPtrArray *sets)
{
    bool has_second = false;
    for (guint i = 0; i < sets->len; i++)
        has_second |= ((const struct set *)sets->pdata[i])->number > 1;
    for (guint i = sets->len; i-- > 0;) {
        const struct set *set = sets->pdata[i];
        if (set->number == 0 && is_of_job(restart, set))
            restart->first = set->generation;
        if (restart->starts_over ? set->number > 0 : set->number == 0 && has_second)
            g_ptr_array_remove_index(sets, i);
    }
}

static bool restore_from_disk(struct restart *restart)
{
    struct job *job = restart->job;
    struct problem problem;
    task_new(restart, disk_list_sets);
    if (!job_is_fresh(job) || job->launch.number > 0) {
        if (task_run(restart, &problem) < 0)
            return stop(restart, EX_UNAVAILABLE, problem.text);
    }
    g_autoptr(GPtrArray) sets = g_steal_pointer(&restart->task->sets) ?: g_ptr_array_new();
    choose_sets(restart, sets);
    /* After a crash, a set that was passed over is still better than none. */
    for (guint i = 0; i < sets->len * (restart->refused_status ? 1 : 2); i++) {
        const struct set *set = sets->pdata[i % sets->len];
        bool is_passed = generation_exists(restart->ceiling) &&
                         generation_compare(set->generation, restart->ceiling) >= 0;
        if (!is_of_job(restart, set) || is_passed != (i >= sets->len))
            continue;
        task_new(restart, disk_put_back)->set = set_copy(set);
        int result = task_run(restart, &problem);
        if (result < 0)
            return stop(restart, EX_UNAVAILABLE, problem.text);
        if (result == 0) {
            adopt(restart, set_copy(set));
            return true;
        }
        restart_tell(restart, "warning: set %" PRId64 " of the restart files cannot be used: %s",
                     set->number, problem.text);
    }
    if (restart->refused_status)
        return stop_refused(restart);
    problem_describe(&problem,
                     "%s holds no set of restart files that can be used; --fresh starts over",
                     restart->program.copies);
    if (generation_exists(job->record.commit))
        return stop(restart, EX_UNAVAILABLE, problem.text);
    if (job->launch.number == 0)
        keep_first_files(restart);
    return true;
}

static bool await_helpers(struct restart *restart)
{
    while (!helpers_are_done(restart))
        job_wait(restart->job, restart->job->tick);
    return !*restart->helpers.problem.text;
}

/* Returns false, so that the job is placed again unless it has been stopped. */
static bool handle_failed_helpers(struct restart *restart)
{
    struct job *job = restart->job;
    struct helpers *helpers = &restart->helpers;
    struct problem problem;
    problem_describe(&problem, "the files in " MEMORY_WORD " cannot be %s: %s",
                     generation_exists(job->record.commit) ? "restored" : "protected",
                     helpers->problem.text);
    helpers_stop(helpers);
    if (helpers->refusal == NOTE_LOST && job->durable.attached) {
        /* Once a copy has been staged in vain, only older ones are worth a try. */
        job->durable.ceiling =
            job->ladder.memory_lost ? job->durable.staged : (struct generation){0};
        job->durable.loss = problem;
        restart_tell(restart, "%s; turning to the durable copy", problem.text);
        job_decide(job, (struct ladder_input){.event = ON_MEMORY_LOST});
        return false;
    }
    if (helpers->refusal != NOTE_NOTICE || ++restart->failed_restores >= MOST_FAILED_RESTORES)
        return stop(restart, helpers->refusal == NOTE_MISUSED ? EX_USAGE : EX_UNAVAILABLE,
                    problem.text);
    restart_tell(restart, "%s; trying again", problem.text);
    for (int i = 0; i < hosts_count(&job->hosts) && !hosts_are_local(&job->hosts); i++)
        if (!hosts_at(&job->hosts, i)->dead)
            tree_examine(job->tree, hosts_at(&job->hosts, i)->name);
    nodes_await_liveness(job);
    return false;
}

static bool restore_from_memory(struct restart *restart)
{
    struct helpers *helpers = &restart->helpers;
    helpers_start(restart, restart->ceiling);
    if (!await_helpers(restart))
        return handle_failed_helpers(restart);
    g_autoptr(set_t) set = NULL;
    if (helpers->answer.set && !(set = set_from_json(helpers->answer.set, &helpers->problem)))
        return handle_failed_helpers(restart);
    if (set)
        generation_parse(helpers->answer.generation, &set->generation);
    bool is_passed = set && generation_exists(restart->ceiling) &&
                     generation_compare(set->generation, restart->ceiling) >= 0;
    if (restart->starts_over || (is_passed && set->number == 1))
        g_clear_pointer(&set, set_free);
    else if (is_passed && restart->refused_status)
        return stop_refused(restart);
    helpers_order(restart, set ? "restore" : "clear", NULL);
    if (!await_helpers(restart))
        return handle_failed_helpers(restart);
    restart->failed_restores = 0;
    adopt(restart, g_steal_pointer(&set));
    return true;
}

/* A file by which the nodes see whether they share the directory of the first pattern. */
static char *make_marker(const struct restart *restart)
{
    const char *pattern = restart->program.patterns[0];
    g_autofree char *fixed = g_strndup(pattern, strcspn(pattern, "*?[{!"));
    g_autofree char *parent = g_path_get_dirname(fixed);
    g_autofree char *directory =
        file_path(restart->program.base, &(struct restart_file){.path = parent});
    g_autofree char *marker = g_build_filename(directory, ".ftckpt-XXXXXX", NULL);
    int fd = g_mkstemp(marker);
    return fd >= 0 && close(fd) == 0 ? g_steal_pointer(&marker) : NULL;
}

/* Learns what is there before the program runs, and has the nodes see whether it reads the set. */
static bool begin_watching(struct restart *restart)
{
    struct job *job = restart->job;
    const struct set *set = restart->resumed ? restart->current : NULL;
    json_auto_t *watch = json_array(), *fill = json_array();
    reading_begin(restart, watch, fill);
    restart->has_filled |= json_array_size(fill) > 0;
    bool checks = job->without_stores && job->launch.number == 0 && !hosts_are_local(&job->hosts);
    g_autofree char *marker = checks ? make_marker(restart) : NULL;
    g_autofree char *escaped = marker ? g_strescape(marker, NULL) : NULL;
    scan_run(restart, (struct restart_scan){.watch = watch, .fill = fill, .marker = escaped}, true);
    if (marker)
        unlink(marker);
    if (restart->scan.without_marker)
        restart_tell(restart,
                     "warning: %s does not share the directory of %s with this host, so restart "
                     "files there are not protected; have the program write them in " MEMORY_WORD,
                     restart->scan.without_marker, restart->program.patterns[0]);
    if (restart->scan.failed && restart->program.memory) {
        problem_describe(&restart->helpers.problem, "a node does not answer");
        return handle_failed_helpers(restart);
    }
    restart->attempt.has_read = restart->scan.failed;
    struct problem problem;
    task_new(restart, disk_list_files);
    if (task_run(restart, &problem) < 0)
        return stop(restart, EX_UNAVAILABLE, problem.text);
    g_autoptr(GArray) files = restart->program.memory ? scan_merge_files(&restart->scan)
                                                      : g_array_ref(restart->task->files);
    finder_begin(restart->finder, job->placement.workers, files, set, clock_now());
    return true;
}

bool resume_prepare(struct restart *restart)
{
    struct job *job = restart->job;
    const struct program *program = &restart->program;
    struct problem problem;
    if (job->ladder.avoid_newest && restart->current && !generation_exists(restart->ceiling))
        restart->ceiling = restart->current->generation;
    if (program->patterns && !(program->memory ? restore_from_memory : restore_from_disk)(restart))
        return false;
    if (restart->unusable)
        return stop(restart, EX_UNAVAILABLE, restart->unusable);
    const struct set *set = restart->current;
    restart->resumed = set && set->number > 0;
    if (restart->resumed && set->ranks != job->placement.workers && !job->settings->min_ranks &&
        !job->settings->resume_anyway) {
        problem_describe(
            &problem,
            "this job's restart files were written by %d ranks, not %d; if the program can read "
            "them on another number, give --min-ranks or --resume-anyway",
            set->ranks, job->placement.workers);
        return stop(restart, EX_USAGE, problem.text);
    }
    if (restart->resumed)
        notes_learn_commit(job, set->generation, MAX(set->number, job->record.step));
    if (generation_exists(job->record.commit) && program->patterns &&
        outputs_prepare(restart, &problem) < 0)
        return stop(restart, EX_UNAVAILABLE, problem.text);
    if (job->record.launches > 0 && stop_files_remove(restart, &problem) < 0)
        return stop(restart, EX_UNAVAILABLE, problem.text);
    g_autofree char *file =
        set && restart->resumed
            ? file_path(program->base, &(struct restart_file){.path = set->file})
            : NULL;
    int composed = program_compose(restart, file, &problem);
    if (composed != 0)
        return composed < 0 &&
               stop(restart, job->launch.number ? EX_UNAVAILABLE : EX_USAGE, problem.text);
    return (!program->patterns || begin_watching(restart)) && job->ladder.status == STATUS_GO_ON;
}

/* All ranks are running. */
void resume_announce(struct restart *restart)
{
    struct job *job = restart->job;
    const struct set *set = restart->resumed ? restart->current : NULL;
    char name[GENERATION_TEXT_SIZE];
    json_t *fields =
        !set ? json_object()
             : json_pack("{s:s, s:I, s:o}", "generation", generation_format(set->generation, name),
                         "set", (json_int_t)set->number, "file", json_from_text(set->file));
    g_autofree char *origin =
        set ? g_strdup_printf("set %" PRId64 " of the restart files (%s)", set->number, set->file)
        : restart->program.patterns
            ? g_strdup("the beginning, as there is no whole set of restart files to use")
            : g_strdup("wherever the program starts");
    if (job->launch.number > 1 && !restart->has_saved) {
        double seconds = job->fault_at > 0 ? clock_now() - job->fault_at : 0;
        const char *rung =
            job->durable.insisted_launch == job->launch.number ? "durable" : "relaunch";
        json_object_set_new(fields, "rung", json_string(rung));
        json_object_set_new(fields, "seconds", json_real(seconds));
        journal_tell(&job->journal, "recovery", fields, "recovered by relaunch in %.0f ms, from %s",
                     seconds * 1e3, origin);
    } else if (set) {
        journal_tell(&job->journal, "resume", fields, "resuming from %s", origin);
    } else {
        journal_event(&job->journal, "ready", fields);
    }
    job->began_fresh |= !job->has_begun && !set;
    job->has_begun = restart->attempt.ready = true;
    restart->attempt.ready_at = clock_now();
    job->fault_at = 0;
    restart->attempt.silence.beat_at = clock_now();
    record_accept(&job->record);
    record_save(&job->record);
    launch_note_ready(&job->launch, &job->hosts, false);
    watchdog_ready(&job->watchdog);
    job_decide(job, (struct ladder_input){.event = ON_READY});
}

void resume_conclude(struct restart *restart)
{
    struct job *job = restart->job;
    const struct ladder *ladder = &job->ladder;
    struct problem problem;
    if (job->launch.number > 0 && outputs_run(restart, disk_settle_outputs, &problem) < 0)
        return;
    bool is_saved = generation_exists(job->record.commit),
         is_finished = ladder->status == 0 && !ladder->quit;
    bool is_resumable = is_saved && (!is_finished || job->settings->keep) &&
                        (job->named || (ladder->status == EX_TEMPFAIL && !ladder->quit));
    if (is_finished && !is_saved && !job->settings->saves_at_halt &&
        restart->attempt.changed_at == 0)
        say("warning: no file has matched --restart-files while the program ran, so it had no "
            "checkpoint");
    if (is_finished && restart->resumed && restart->current->is_tentative &&
        !job->settings->edit_args && !restart->attempt.watches_others)
        say("the job was resumed from its first restart files, and ended before later ones could "
            "show that those were complete");
    bool has_given_up = is_saved && !is_finished && !is_resumable && !ladder->quit;
    if (job->without_stores && has_given_up)
        say("the program's restart files may be torn; whole copies of them are kept in %s",
            restart->program.copies);
    task_new(restart, disk_remove_placeholders);
    if (restart->has_filled && task_run(restart, &problem) < 0)
        return;
    task_new(restart,
             job->without_stores && !is_resumable && !has_given_up ? disk_remove : disk_tidy);
    task_run(restart, &problem);
}
