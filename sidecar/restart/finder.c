#include "sidecar/restart/finder.h"

#include "sidecar/restart/study.h"

#include <math.h>

#define COARSE_QUIET 1.1 /* where a file's time has whole seconds */

struct finder *finder_new(bool names_are_alike)
{
    struct finder *finder = g_new0(struct finder, 1);
    finder->names_are_alike = names_are_alike;
    file_history_init(&finder->history);
    finder->numberings = new_strings();
    finder->last = listing_new();
    return finder;
}

void finder_free(struct finder *finder)
{
    if (!finder)
        return;
    file_history_clear(&finder->history);
    parts_clear(&finder->parts);
    g_hash_table_unref(finder->numberings);
    order_clear(&finder->order);
    g_array_unref(finder->last);
    g_free(finder->last_family);
    g_free(finder);
}

void finder_assume_no_parts(struct finder *finder)
{
    finder->saves_at_once = true;
    parts_clear(&finder->parts);
}

static void keep_matching(struct finder *finder, const GArray *files)
{
    g_array_unref(finder->last);
    finder->last = listing_new();
    for (guint i = 0; i < files->len; i++)
        if (file_at(files, i)->match)
            listing_add(finder->last, file_at(files, i));
}

static bool is_as_last(const struct finder *finder, const GArray *files)
{
    guint count = 0;
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *now = file_at(files, i);
        if (!now->match)
            continue;
        const struct restart_file *then =
            count < finder->last->len ? file_at(finder->last, count++) : NULL;
        if (!then || now->size != then->size || now->mtime != then->mtime ||
            now->inode != then->inode || !g_str_equal(now->path, then->path))
            return false;
    }
    return count == finder->last->len;
}

static void note_last_family(struct finder *finder, const struct set *set)
{
    const struct restart_file *newest = NULL;
    for (guint i = 0; set && i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        if (file->role == ROLE_NEW && (!newest || file->mtime >= newest->mtime))
            newest = file;
    }
    g_free(finder->last_family);
    finder->last_family = newest ? file_family(newest) : NULL;
}

/* A set that is put back shows how the next one should look. */
static void learn_from(struct finder *finder, const struct set *set)
{
    g_autoptr(GHashTable) table = siblings_new();
    finder->batch++;
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        bool counts = file->role == ROLE_NEW && set->ranks == finder->ranks;
        if (file->role && file->match)
            file_history_join(&finder->history, file->path, counts ? finder->batch : 0);
        if (file->per_rank && file->role == ROLE_NEW)
            siblings_add(table, file->path, i);
        finder->usual_count += counts;
        finder->usual_bytes += counts ? file->size : 0;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, table);
    for (struct siblings *siblings; g_hash_table_iter_next(&each, NULL, (void **)&siblings);)
        if (siblings_cover(siblings, set->ranks) &&
            !g_hash_table_contains(finder->numberings, siblings->form))
            g_hash_table_insert(finder->numberings, g_strdup(siblings->form),
                                GUINT_TO_POINTER(NUMBERS_RANKS));
}

void finder_begin(struct finder *finder, int ranks, const GArray *files, const struct set *resumed,
                  double now)
{
    keep_matching(finder, files);
    file_history_begin(&finder->history, finder->last);
    finder->ranks = ranks;
    finder->noted = true;
    finder->began_at = now;
    finder->looked_at = finder->changed_at = finder->noted_at = finder->fresh_since = now;
    finder->sets = 0;
    order_begin(&finder->order, resumed);
    finder->is_tentative = !resumed || resumed->is_tentative;
    finder->repeats_tentative = false;
    finder->resumed_with_parts = resumed && resumed->began;
    finder->lesser_bytes = 0;
    note_last_family(finder, resumed);
    finder->blind = finder->pause = 0;
    finder->usual_bytes = finder->usual_count = 0;
    if (resumed)
        learn_from(finder, resumed);
    if (!finder->saves_at_once)
        parts_begin(&finder->parts, resumed);
}

/* A file that was put back is on several hosts. One copy is enough. */
static bool is_latest_copy(GHashTable *carried, struct restart_file *file)
{
    struct restart_file *other = g_hash_table_lookup(carried, file->path);
    if (other && other->mtime >= file->mtime)
        return false;
    if (other)
        other->role = ROLE_NONE;
    g_hash_table_insert(carried, file->path, file);
    return true;
}

/* The last set was a part of this one. */
static void add_last_set(const struct finder *finder, study_t *study)
{
    for (guint i = 0; i < study->files->len; i++) {
        const struct restart_file *file = file_at(study->files, i);
        if (study->recent[i] || !study_was_written_for_last_set(finder, file))
            continue;
        study->recent[i] = true;
        study->changes[i] = 1;
        study->recent_count++;
        study->recent_bytes += file->size;
    }
}

/* Returns whether the fresh files are the rest of it. */
static bool compare_with_last_set(struct finder *finder, study_t *study)
{
    bool is_rest = study_finds_rest(finder, study);
    bool is_alike = study->recent_count <= finder->usual_count &&
                    NEARLY * (double)study->recent_bytes <= (double)finder->usual_bytes;
    if (is_rest)
        add_last_set(finder, study);
    finder->repeats_tentative = finder->sets == 0 && finder->is_tentative && is_alike;
    finder->is_tentative &= finder->sets == 0 || is_rest;
    finder->sets++;
    finder->lesser_bytes = 0;
    return is_rest;
}

static struct set *take_set(struct finder *finder, study_t *study, const GArray *all)
{
    bool is_rest = compare_with_last_set(finder, study);
    const struct restart_file *newest = file_at(study->files, study->newest);
    struct set *set = g_new(struct set, 1);
    *set = (struct set){.ranks = finder->ranks,
                        .file = g_strndup(newest->path, (size_t)newest->match),
                        .files = listing_copy(all),
                        .is_tentative = finder->is_tentative};
    g_autoptr(GHashTable) carried = g_hash_table_new(g_str_hash, g_str_equal);
    finder->batch++;
    for (guint i = 0, at = 0; i < set->files->len; i++) {
        struct restart_file *file = file_at(set->files, i);
        const struct membership *member = file_history_membership(&finder->history, file->path);
        guint index = file->match ? at++ : study->files->len;
        bool is_lasting = !file->match || (member && !study_has_relative(study, file) &&
                                           (member->sets == 1 || !finder->saves_at_once));
        file->per_rank = study->per_rank[index];
        file->role = study->recent[index] ? ROLE_NEW
                     : study->changes[index] || (is_lasting && is_latest_copy(carried, file))
                         ? ROLE_CARRIED
                         : ROLE_NONE;
        if (!study->changes[index])
            continue;
        file_history_join(&finder->history, file->path, study->recent[index] ? finder->batch : 0);
        file_history_version(&finder->history, file)->changes = 0;
    }
    finder->usual_count = study->recent_count;
    finder->usual_bytes = study->recent_bytes;
    note_last_family(finder, set);
    parts_describe(&finder->parts, set, is_rest);
    order_describe(&finder->order, set, finder->pause);
    return set;
}

/* The next set begins with `changed`, and must have all. */
static void expect_burst(struct finder *finder, struct total burst, const GPtrArray *changed)
{
    finder->usual_count = burst.count;
    finder->usual_bytes = burst.bytes;
    for (guint i = 0; i < finder->last->len; i++)
        file_history_version(&finder->history, file_at(finder->last, i))->changes = 0;
    for (guint i = 0; i < changed->len; i++)
        file_history_version(&finder->history, changed->pdata[i])->changes = 1;
}

static void note_changes(struct finder *finder)
{
    g_autoptr(GPtrArray) changed = g_ptr_array_new();
    bool has_grown = file_history_note(&finder->history, finder->last, changed);
    g_ptr_array_sort(changed, file_compare_times);
    struct total burst = parts_note(&finder->parts, finder->last, changed);
    /* A set that is written in pieces must not pass for a program that saves that often. */
    double decay = has_grown || parts_may_follow(&finder->parts) ? 0.9 : 0.5;
    if (burst.count > finder->usual_count)
        expect_burst(finder, burst, changed);
    finder->pause = fmax(finder->changed_at - finder->noted_at, decay * finder->pause);
    order_note(&finder->order, changed, finder->pause);
    finder->noted_at = finder->changed_at;
    finder->noted = true;
}

static bool was_resumed_from_part(const struct finder *finder, const study_t *study)
{
    return parts_were_missing(&finder->parts, false) ||
           (finder->repeats_tentative &&
            (finder->resumed_with_parts ? study_finds_growth : study_finds_rest)(finder, study));
}

enum finding finder_look(struct finder *finder, const GArray *files, const struct look *look,
                         struct set **set)
{
    bool is_final = look->kind == LOOK_FINAL;
    finder->blind = fmax(finder->blind, look->now - finder->looked_at);
    finder->looked_at = look->now;
    if (!is_as_last(finder, files)) {
        keep_matching(finder, files);
        finder->changed_at = look->now;
        finder->stirred_at = finder->noted ? look->now : finder->stirred_at;
        finder->noted = false;
        problem_describe(&finder->obstacle, "the files do not stay unchanged for long enough");
        if (!is_final)
            return FOUND_CHANGE;
    }
    if (!finder->noted && look->kind >= LOOK_CLOSED)
        note_changes(finder);
    if (look->kind == LOOK_BUSY) {
        finder->changed_at = look->now;
        problem_describe(&finder->obstacle,
                         "a file stays open for writing, or a rank is not running");
    }
    if (!finder->noted)
        return FOUND_PART;

    g_auto(study_t) study;
    study_begin(&study, finder, is_final ? LONGEST_DOUBT : look->now - finder->changed_at);
    if (!study.most_changes) {
        finder->fresh_since = look->now;
        finder->blind = 0;
        return FOUND_NOTHING;
    }
    if (was_resumed_from_part(finder, &study))
        return FOUND_REST;
    bool is_coarse = file_at(study.files, study.newest)->mtime % 1000000000 == 0;
    if (look->kind < LOOK_CLOSED || study.quiet < (is_coarse ? COARSE_QUIET : LEAST_QUIET) ||
        !study_finds_set(finder, &study, look))
        return is_final && parts_were_missing(&finder->parts, true) ? FOUND_REST : FOUND_PART;
    *set = take_set(finder, &study, files);
    finder->fresh_since = look->now;
    finder->blind = 0;
    return FOUND_SET;
}

const char *finder_obstacle(const struct finder *finder)
{
    return finder->obstacle.text;
}

double finder_pause(const struct finder *finder, double now)
{
    return finder->pause > 0 ? finder->pause : now - finder->noted_at;
}
