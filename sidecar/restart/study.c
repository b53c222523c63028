#include "sidecar/restart/study.h"

#include <math.h>

#define LATE_RANK_SECONDS 10.0
#define CLOCK_SLACK 0.02

enum {
    CHANGES_TO_GO_ON = 3, /* of one file: the program is past the set that it began */
};

void study_end(study_t *study)
{
    g_free(study->changes);
    g_free(study->bound);
    g_free(study->per_rank);
    g_free(study->recent);
    g_hash_table_unref(study->fresh_paths);
    g_hash_table_unref(study->fresh_families);
}

bool study_has_relative(const study_t *study, const struct restart_file *file)
{
    g_autofree char *family = file_family(file);
    return g_hash_table_contains(study->fresh_families, family);
}

void study_begin(study_t *study, const struct finder *finder, double quiet)
{
    const GArray *files = finder->last;
    *study = (study_t){.files = files,
                       .quiet = quiet,
                       .changes = g_new0(int, files->len + 1),
                       .bound = g_new0(bool, files->len + 1),
                       .per_rank = g_new0(bool, files->len + 1),
                       .recent = g_new0(bool, files->len + 1),
                       .fresh_paths = new_strings(),
                       .fresh_families = new_strings()};
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        if (!(study->changes[i] = file_history_version(&finder->history, file)->changes))
            continue;
        if (!study->most_changes || file->mtime >= file_at(files, study->newest)->mtime)
            study->newest = i;
        study->most_changes = MAX(study->most_changes, study->changes[i]);
        g_hash_table_add(study->fresh_paths, g_strdup(file->path));
        g_hash_table_add(study->fresh_families, file_family(file));
    }
}

static int by_time(const void *a, const void *b)
{
    return (*(const int64_t *)a > *(const int64_t *)b) -
           (*(const int64_t *)a < *(const int64_t *)b);
}

/* Sorts `times`. Gives the time from which on no gap is as long as `limit`, and the longest gap. */
static int64_t find_burst(GArray *times, double limit, double *longest)
{
    const int64_t *time = (const int64_t *)(void *)times->data;
    g_array_sort(times, by_time);
    int64_t start = INT64_MIN;
    *longest = 0;
    for (guint i = 1; i < times->len; i++) {
        double gap = (double)(time[i] - time[i - 1]) * 1e-9;
        *longest = fmax(*longest, gap);
        start = gap >= limit ? time[i] : start;
    }
    return start;
}

bool study_is_of_last_set(const struct finder *finder, const struct restart_file *file)
{
    const struct membership *member = file_history_membership(&finder->history, file->path);
    return member && member->batch == finder->batch;
}

/* Files that were written together must be again, or be followed by one of their family. */
static bool has_all_companions(struct finder *finder, study_t *study)
{
    g_autoptr(GHashTable) successors = new_strings();
    bool overwrites = false;
    for (guint i = 0; i < study->files->len; i++) {
        if (study->changes[i] && study_is_of_last_set(finder, file_at(study->files, i)))
            overwrites = study->bound[i] = true;
        else if (study->changes[i])
            g_hash_table_add(successors, file_family(file_at(study->files, i)));
    }
    for (guint i = 0; i < study->files->len && study->most_changes < CHANGES_TO_GO_ON; i++) {
        const struct restart_file *file = file_at(study->files, i);
        g_autofree char *family = file_family(file);
        if (overwrites && study_is_of_last_set(finder, file) &&
            !g_hash_table_contains(study->fresh_paths, file->path) &&
            !g_hash_table_contains(successors, family)) {
            problem_describe(&finder->obstacle,
                             "%s has not been written again, as the files beside it have",
                             file->path);
            return false;
        }
    }
    return true;
}

/*
 * Halfway through a set that overwrites the last one, every file can be fresh, if that last one
 * went unseen. The program's time between two sets then lies among the files, and is longer than
 * the present silence.
 */
static bool is_unmixed(struct finder *finder, const study_t *study)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < study->files->len; i++)
        if (study->bound[i])
            g_array_append_val(times, file_at(study->files, i)->mtime);
    double longest;
    find_burst(times, INFINITY, &longest);
    problem_describe(&finder->obstacle, "the files' times are too far apart for one set");
    return study->quiet >= longest || (study->most_changes == 1 && longest > finder->blind);
}

/* Parts that lie far apart are one set if no more than before, and if they end alike. */
static bool are_all_parts(const struct finder *finder, const study_t *study)
{
    g_autofree char *family = file_family(file_at(study->files, study->newest));
    return g_hash_table_size(study->fresh_paths) <= finder->usual_count &&
           g_strcmp0(family, finder->last_family) == 0;
}

/* After a long start-up, sets have gone by. Only the first of them is sure to begin after a gap. */
static int64_t find_first_set(const struct finder *finder, GArray *times, double quiet)
{
    double longest;
    find_burst(times, INFINITY, &longest);
    double limit = fmax(quiet, longest / GAPS_IN_PAUSE);
    int64_t start = find_burst(times, limit, &longest);
    guint most = order_first_burst(&finder->order, limit);
    return most < times->len ? MAX(start, g_array_index(times, int64_t, times->len - most)) : start;
}

static void find_recent(const struct finder *finder, study_t *study)
{
    g_autoptr(GArray) times = g_array_new(FALSE, FALSE, sizeof(int64_t));
    for (guint i = 0; i < study->files->len; i++)
        if (study->changes[i])
            g_array_append_val(times, file_at(study->files, i)->mtime);
    double longest;
    int64_t start = finder->usual_count == 0       ? find_first_set(finder, times, study->quiet)
                    : are_all_parts(finder, study) ? INT64_MIN
                                                   : find_burst(times, study->quiet, &longest);
    int64_t began = parts_cycle_began(&finder->parts);
    for (guint i = 0; i < study->files->len; i++) {
        const struct restart_file *file = file_at(study->files, i);
        study->recent[i] = study->per_rank[i] ||
                           (file->mtime >= began &&
                            (study->bound[i] || (study->changes[i] && file->mtime >= start)));
        study->recent_count += study->recent[i];
        study->recent_bytes += study->recent[i] ? file->size : 0;
    }
}

/* Whether the last set had a file of a kind that this one lacks. */
static bool lacks_a_kind(const struct finder *finder, const study_t *study)
{
    for (guint i = 0; i < study->files->len; i++) {
        const struct restart_file *file = file_at(study->files, i);
        if (study_is_of_last_set(finder, file) && !study_has_relative(study, file))
            return true;
    }
    return false;
}

/* Whether the kind that ended the last set is still being written, but has not come last. */
static bool lacks_its_end(const struct finder *finder, const study_t *study)
{
    g_autofree char *family = file_family(file_at(study->files, study->newest));
    return !finder->names_are_alike && finder->last_family &&
           g_hash_table_contains(study->fresh_families, finder->last_family) &&
           !g_str_equal(family, finder->last_family) && study->most_changes < CHANGES_TO_GO_ON &&
           g_hash_table_size(study->fresh_paths) < CHANGES_TO_GO_ON * finder->usual_count;
}

static bool has_only_other_kinds(const struct finder *finder, const study_t *study)
{
    for (guint i = 0; i < study->files->len; i++) {
        const struct restart_file *file = file_at(study->files, i);
        if (study_is_of_last_set(finder, file) && study_has_relative(study, file))
            return false;
    }
    return !finder->names_are_alike && finder->last_family &&
           !g_hash_table_contains(study->fresh_families, finder->last_family);
}

bool study_was_written_for_last_set(const struct finder *finder, const struct restart_file *file)
{
    return study_is_of_last_set(finder, file) &&
           file_history_version(&finder->history, file)->touched;
}

bool study_finds_growth(const struct finder *finder, const study_t *study)
{
    int64_t bytes = 0;
    for (guint i = 0; i < study->files->len; i++)
        if (study_was_written_for_last_set(finder, file_at(study->files, i)))
            bytes += file_at(study->files, i)->size;
    return NEARLY * (double)bytes > (double)finder->usual_bytes;
}

bool study_finds_rest(const struct finder *finder, const study_t *study)
{
    return finder->is_tentative && finder->sets > 0 &&
           (study_finds_growth(finder, study) ||
            (finder->sets < MOST_FIRST_PARTS && has_only_other_kinds(finder, study)));
}

/*
 * A writer may compute for any time between two parts. So files that are less than the last set are
 * whole only once the program has begun another set without adding to them.
 */
static bool has_left_lesser(struct finder *finder, const study_t *study)
{
    if (finder->lesser_at != finder->noted_at) {
        finder->lesser_is_repeated =
            NEARLY * (double)study->recent_bytes < (double)finder->lesser_bytes;
        finder->lesser_bytes = study->recent_bytes;
        finder->lesser_at = finder->noted_at;
    }
    return (study->most_changes > 1 && finder->lesser_is_repeated) ||
           (g_hash_table_size(study->fresh_paths) > MAX(study->recent_count, finder->usual_count) &&
            !lacks_its_end(finder, study));
}

/* A set that is the first, or unlike the last, may only be pausing. */
static bool is_beyond_doubt(struct finder *finder, const study_t *study, const struct look *look)
{
    bool is_first = finder->usual_count == 0;
    bool is_short = study->recent_count < finder->usual_count ||
                    (double)study->recent_bytes < NEARLY * (double)finder->usual_bytes;
    bool is_lesser = !is_first &&
                     (is_short || (!finder->names_are_alike && lacks_a_kind(finder, study))) &&
                     !study_finds_rest(finder, study);
    /* Only its output shows that a program is back at its work, and not preparing a second part. */
    bool prints_on = look->beat_at > finder->changed_at + LONGEST_DOUBT / 2;
    double wait = fmin(finder->pause / 2, prints_on ? LONGEST_DOUBT : INFINITY);
    bool is_rank_0_alone = look->others_idle > look->now - finder->stirred_at + CLOCK_SLACK;
    if (is_first && study->ranks_may_follow && !is_rank_0_alone &&
        study->most_changes < CHANGES_TO_GO_ON)
        wait = fmax(wait, LATE_RANK_SECONDS);
    if (!is_first && !is_short && study->recent_bytes >= finder->usual_bytes &&
        !lacks_a_kind(finder, study))
        return true;
    problem_describe(&finder->obstacle, "the files are %s, and more may follow",
                     is_first ? "the first" : "fewer or smaller than those of the last set");
    if (look->kind == LOOK_FINAL)
        return !is_short;
    if ((is_lesser && !has_left_lesser(finder, study)) || study->quiet < wait)
        return false;
    /* A writer that sleeps or is blocked, for however long, has not gone back to its work. */
    problem_describe(&finder->obstacle, "a rank has not run since the files were written");
    return fmax(look->ran_after, look->beat_at) >= look->now - study->quiet / 2;
}

bool study_finds_set(struct finder *finder, study_t *study, const struct look *look)
{
    if (!study_has_all_ranks(finder, study, look))
        return false;
    /* The last part of a cycle may be unlike the last set, which was only the part before it. */
    bool ends_cycle = parts_are_complete(&finder->parts, study->quiet,
                                         (struct total){finder->usual_count, finder->usual_bytes});
    if (!(has_all_companions(finder, study) && is_unmixed(finder, study)) && !ends_cycle)
        return false;
    find_recent(finder, study);
    return ends_cycle || is_beyond_doubt(finder, study, look);
}
