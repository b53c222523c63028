/*
 * For a program that writes several names in turn. Whether those are parts of one checkpoint shows
 * only in what it reads when it resumes. So a set from the middle of a cycle is left out, or is
 * used on trial: if the program then reads another part, all that it has computed is dropped.
 */
#include "sidecar/restart/parts.h"
#include "sidecar/supervisor/restart/state.h"

#define MIXED "the program reads restart files that were written far apart, and they do not match"
#define LACKING                                                                                    \
    "the program writes its restart files in parts that lie far apart, and was resumed from the "  \
    "first part alone"
#define UNTRIED                                                                                    \
    "the program writes a restart file that its first set did not have; a relaunch will show "     \
    "whether it needs both (--saves-at-once says that it does not)"

static void end_launch(struct restart *restart, const char *cause)
{
    if (is_running(restart->job))
        job_fault(restart->job, "launch", NULL,
                  (struct ladder_input){.event = ON_BROKEN, .cause = cause});
}

/* That only ever costs the work of the first sets. */
static void discard_sets(struct restart *restart)
{
    restart->starts_over = true;
    g_clear_pointer(&restart->pending, set_free);
}

static void reject_launch(struct restart *restart, enum set_doubt doubt, const char *cause)
{
    if (doubt == DOUBT_ORIGIN)
        discard_sets(restart);
    else
        restart->ceiling = restart->current->generation;
    restart->attempt.rejection = cause;
    end_launch(restart, cause);
}

void trial_start_over(struct restart *restart)
{
    reject_launch(restart, DOUBT_ORIGIN, LACKING);
}

void trial_assume_no_parts(struct restart *restart)
{
    restart->reading = READS_ONE_PART;
    finder_assume_no_parts(restart->finder);
}

void trial_refuse(struct restart *restart, const char *cause)
{
    if (restart->current->is_tentative)
        discard_sets(restart);
    else
        restart->unusable = cause;
    restart->attempt.rejection = cause;
    end_launch(restart, cause);
}

bool trial_begin(struct restart *restart)
{
    const struct set *set = restart->current;
    if (!set->other_parts || restart->reading == READS_ONE_PART)
        return false;
    restart->attempt.doubt = set->doubt;
    return restart->attempt.watches_others = true;
}

static void note_others_read(struct restart *restart)
{
    restart->attempt.watches_others = false;
    restart->reading = READS_ALL_PARTS;
    if (restart->attempt.doubt)
        reject_launch(restart, restart->attempt.doubt,
                      restart->attempt.doubt == DOUBT_ORIGIN ? LACKING : MIXED);
}

bool trial_is_failed(struct restart *restart)
{
    const struct attempt *attempt = &restart->attempt;
    /* After the first set, we read the files ourselves. */
    if (attempt->watches_others && attempt->found == 0 && restart->scan.sum.read_others)
        note_others_read(restart);
    return attempt->rejection != NULL;
}

/* A tentative set may lack the very part that the program would have read. */
static void learn_from_reads(struct restart *restart)
{
    const struct attempt *attempt = &restart->attempt;
    if (attempt->found > 0 || !attempt->watches_others || !attempt->has_read ||
        (restart->current->is_tentative && !attempt->doubt))
        return;
    trial_assume_no_parts(restart);
}

static bool admits_part(struct restart *restart, struct set *set)
{
    const struct set *last = restart->pending ?: restart->current;
    bool is_young = !last || (last->number < MOST_EARLY_SETS &&
                              (!restart->resumed || restart->current->is_tentative));
    bool has_no_whole = is_young && set->other_parts && (!last || (!last->began && !last->doubt));
    bool is_wanted = restart->program.is_told_file || restart->attempt.is_final ||
                     set->has_loose_parts ||
                     (has_no_whole && last && last->number > 0 && !last->is_tentative);
    /* Of the two sets that are kept, one must be sure. */
    bool is_kept = is_wanted && set->other_parts && restart->reading != READS_ALL_PARTS &&
                   !(last && last->doubt);
    if (has_no_whole)
        set->doubt = DOUBT_ORIGIN;
    if (has_no_whole && !is_kept)
        discard_sets(restart);
    if (!is_kept && first_warning(restart, WARNED_OF_PARTS))
        restart_tell(
            restart,
            "%s may be only the first part of a checkpoint, so the program's files count "
            "once it has written each name in turn; if each is whole, give --saves-at-once",
            set->file);
    return is_kept;
}

bool trial_admits(struct restart *restart, struct set *set)
{
    struct attempt *attempt = &restart->attempt;
    reading_judge(restart, set);
    if (attempt->rejection)
        return false;
    learn_from_reads(restart);
    if (restart->reading == READS_ONE_PART)
        set->doubt = DOUBT_NONE;
    if (set->doubt == DOUBT_ORIGIN || attempt->needs_trial) {
        if (attempt->needs_trial || !set->other_parts || restart->reading == READS_ALL_PARTS)
            trial_start_over(restart);
        attempt->needs_trial = true;
        return !attempt->rejection;
    }
    return !set->doubt || admits_part(restart, set);
}

static bool has_set_to_try(const struct restart *restart)
{
    return restart->attempt.sets > 0 && restart->current->doubt == DOUBT_ORIGIN;
}

void trial_relaunch_if_due(struct restart *restart)
{
    if (restart->attempt.needs_trial && has_set_to_try(restart) &&
        !restart->job->launch.asked_to_stop)
        end_launch(restart, UNTRIED);
}

bool trial_needs_last_files(const struct restart *restart)
{
    const struct ladder *ladder = &restart->job->ladder;
    return ladder->status == 0 && !ladder->quit && restart->resumed &&
           restart->current->is_tentative && restart->reading != READS_ONE_PART;
}

bool trial_review(struct restart *restart)
{
    struct job *job = restart->job;
    struct attempt *attempt = &restart->attempt;
    bool has_ended = (job->ladder.status == 0 || job->ladder.quit) && !job->launch.asked_to_stop;
    if (attempt->doubt && attempt->watches_others && attempt->found == 0) {
        scan_run(restart, (struct restart_scan){0}, false);
        if (restart->scan.sum.read_others || (restart->scan.failed && has_ended))
            note_others_read(restart);
    }
    if (attempt->watches_older && attempt->found == 0 && has_ended) {
        scan_run(restart, (struct restart_scan){0}, false);
        reading_judge(restart, NULL);
    }
    if (attempt->needs_trial && !has_set_to_try(restart))
        trial_start_over(restart);
    if (attempt->rejection)
        outputs_undo(restart);
    const char *cause = attempt->rejection ?: attempt->needs_trial ? UNTRIED : NULL;
    if (cause && has_ended)
        job_fault(job, "launch", NULL, (struct ladder_input){.event = ON_RETRY, .cause = cause});
    return cause && !job->launch.asked_to_stop;
}
