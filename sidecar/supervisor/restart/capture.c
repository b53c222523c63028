/*
 * Makes a whole set a checkpoint. It is copied, or read by the helpers. Then the ranks' output is
 * synced, so that no node takes lines from before the checkpoint with it. Only then does it count.
 */
#include "common/clock.h"
#include "common/status.h"
#include "sidecar/supervisor/notes.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"

#include <math.h>

#define LONGEST_RETRY_SECONDS 300.0

enum {
    OVERTAKINGS_TO_WARN = 5
};

struct generation capture_next_generation(struct restart *restart)
{
    struct generation *last = &restart->last;
    if (!generation_exists(*last))
        last->run = MAX((uint64_t)g_get_real_time(),
                        MAX(restart->job->record.commit.run, restart->job->record.born) + 1);
    last->sequence++;
    return *last;
}

static void start_task(struct restart *restart, int (*action)(struct disk_task *))
{
    struct disk_task *task = task_new(restart, action);
    task->set = set_copy(restart->pending);
    task->spared = restart->current ? restart->current->generation : (struct generation){0};
    bool is_early = restart->pending->is_tentative || restart->pending->number <= MOST_EARLY_SETS;
    task->first = is_early ? restart->first : (struct generation){0};
    task_start(restart);
}

void capture_begin(struct restart *restart)
{
    restart->step = STEP_COPYING;
    if (!restart->program.memory) {
        restart->pending->generation = capture_next_generation(restart);
        start_task(restart, disk_copy);
    } else if (helpers_are_done(restart) && restart->helpers.state == HELPERS_GONE) {
        restart->step = STEP_STARTING_HELPERS;
        helpers_place(restart);
        helpers_start(restart, (struct generation){0});
    } else {
        helpers_order(restart, "read", restart->pending);
    }
}

static void give_up(struct restart *restart, const char *why, bool for_good)
{
    struct job *job = restart->job;
    int failures = ++restart->failed_captures;
    bool tells = for_good ? failures == OVERTAKINGS_TO_WARN
                          : failures == 1 && job->ladder.state < LADDER_SETTLING;
    if (tells)
        journal_tell(
            &job->journal, "checkpoint.failed", NULL,
            "warning: a set of restart files was not kept; the job goes on, and will try again: %s",
            why);
    restart->step = STEP_NONE;
    restart->retry_at =
        for_good ? 0 : clock_now() + fmin(ldexp(0.25, MIN(failures, 20)), LONGEST_RETRY_SECONDS);
    if (for_good)
        g_clear_pointer(&restart->pending, set_free);
}

static double writing_seconds(const struct set *set)
{
    int64_t first = INT64_MAX, last = 0;
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        first = file->role == ROLE_NEW ? MIN(first, file->mtime) : first;
        last = file->role == ROLE_NEW ? MAX(last, file->mtime) : last;
    }
    return (double)(last - first) * 1e-9;
}

static void commit(struct restart *restart)
{
    struct job *job = restart->job;
    struct attempt *attempt = &restart->attempt;
    set_free(restart->current);
    const struct set *set = restart->current = g_steal_pointer(&restart->pending);
    restart->step = STEP_NONE;
    restart->ceiling = (struct generation){0};
    restart->starts_over = false;
    restart->failed_captures = restart->early_failures = restart->refused_status = 0;
    job->record.computation.workers = set->ranks;
    attempt->sets++;
    attempt->kept_at = clock_now();
    json_object_set_new(job->record.restart, "bytes", json_integer(set_bytes(set)));

    char name[GENERATION_TEXT_SIZE];
    json_t *fields = json_pack(
        "{s:s, s:I, s:o, s:I, s:f, s:f, s:i}", "generation",
        generation_format(set->generation, name), "set", (json_int_t)set->number, "file",
        json_from_text(set->file), "bytes", (json_int_t)set_bytes(set), "seconds",
        fmax(job->settings->saves_at_halt ? 0 : writing_seconds(set), attempt->writing_seconds),
        "age", clock_now() - attempt->changed_at, "count", 1);
    /* A set that the job has had before, as after going back, is no progress for --max-restarts. */
    notes_learn_commit(job, set->generation, MAX(set->number, job->record.step));
    journal_event(&job->journal, "checkpoint", fields);
}

/* Returns false while the copy, the seal or the helpers' answer is awaited, and if it has failed.
 */
static bool has_succeeded(struct restart *restart)
{
    struct helpers *helpers = &restart->helpers;
    bool in_memory = restart->program.memory;
    if (in_memory ? !helpers_are_done(restart) : restart->thread != NULL)
        return false;
    if (in_memory ? helpers->answer.overtaken : restart->task->result == DISK_OVERTAKEN) {
        give_up(restart,
                "the program overwrites each before it can be copied; have it save less often",
                true);
        return false;
    }
    if (in_memory ? !*helpers->problem.text : restart->task->result == 0)
        return true;
    give_up(restart, in_memory ? helpers->problem.text : restart->task->problem.text, false);
    /* The program has its files still, so the next helpers can begin anew. */
    if (in_memory && helpers->refusal == NOTE_LOST)
        helpers->min_run = (uint64_t)g_get_real_time();
    if (in_memory && helpers->refusal != NOTE_NOTICE)
        helpers_stop(helpers);
    return false;
}

void capture_advance(struct restart *restart)
{
    struct job *job = restart->job;
    if (restart->step == STEP_STARTING_HELPERS && has_succeeded(restart))
        capture_begin(restart);
    if (restart->step == STEP_COPYING && has_succeeded(restart)) {
        if (!restart->program.memory) {
            set_free(restart->pending);
            restart->pending = g_steal_pointer(&restart->task->set);
        }
        restart->step = STEP_SYNCING;
        scan_start(restart, (struct restart_scan){.inspect = true, .sync = true}, false);
    }
    if (restart->step == STEP_SYNCING && scan_is_over(restart)) {
        if (restart->scan.failed) {
            give_up(restart, "a node does not answer", false);
            return;
        }
        restart->step = STEP_SEALING;
        if (restart->program.memory) {
            helpers_order(restart, "commit", NULL);
        } else {
            json_decref(restart->pending->record);
            restart->pending->record = record_to_json(&job->record);
            start_task(restart, disk_seal);
        }
    }
    if (restart->step == STEP_SEALING && has_succeeded(restart)) {
        if (restart->program.memory)
            generation_parse(restart->helpers.answer.generation ?: "",
                             &restart->pending->generation);
        commit(restart);
    }
}
