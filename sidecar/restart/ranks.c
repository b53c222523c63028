/* Learns which number in the names counts the ranks. */
#include "sidecar/restart/study.h"

enum {
    CHANGES_OF_A_PAIR = 6,
};

static enum numbering numbering_of(const struct finder *finder, const struct siblings *siblings)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(finder->numberings, siblings->form));
}

static void set_numbering(struct finder *finder, const struct siblings *siblings,
                          enum numbering numbering)
{
    if (numbering_of(finder, siblings) != NUMBERS_OTHER)
        g_hash_table_insert(finder->numberings, g_strdup(siblings->form),
                            GUINT_TO_POINTER(numbering));
}

static guint member_at(const struct siblings *siblings, guint index)
{
    return g_array_index(siblings->members, guint, index);
}

static int64_t latest_of(const study_t *study, const struct siblings *siblings)
{
    int64_t latest = INT64_MIN;
    for (guint i = 0; i < siblings->members->len; i++)
        latest = MAX(latest, file_at(study->files, member_at(siblings, i))->mtime);
    return latest;
}

static guint count_fresh(const study_t *study, const struct siblings *siblings)
{
    guint fresh = 0;
    for (guint i = 0; i < siblings->members->len; i++)
        fresh += study->changes[member_at(siblings, i)] > 0;
    return fresh;
}

/* One writer that takes "state.0" and "state.1" in turns looks like two ranks at first. */
static bool are_written_in_turns(const struct finder *finder, const study_t *study,
                                 const struct siblings *siblings, const struct look *look)
{
    int fewest = INT_MAX;
    for (guint i = 0; i < siblings->members->len; i++)
        fewest = MIN(fewest, study->changes[member_at(siblings, i)]);
    bool one_rank_wrote_none = look->idle > 2 * (look->now - finder->fresh_since);
    return (fewest > 0 && one_rank_wrote_none) ||
           (finder->ranks == 2 && fewest >= CHANGES_OF_A_PAIR);
}

static void learn_numbering(struct finder *finder, study_t *study, const struct siblings *siblings,
                            const struct look *look)
{
    enum numbering known = numbering_of(finder, siblings);
    bool covers = siblings_cover(siblings, finder->ranks);
    if (siblings->most > (uint64_t)finder->ranks || siblings->members->len > (guint)finder->ranks ||
        (covers && known == NUMBERS_RANKS && are_written_in_turns(finder, study, siblings, look)))
        set_numbering(finder, siblings, NUMBERS_OTHER);
    if (known == NUMBERS_RANKS && numbering_of(finder, siblings) == NUMBERS_OTHER) {
        finder->batch++; /* so the last set is no model for the next */
        finder->usual_count = 0;
    }
    if (!covers || known != NUMBERS_UNKNOWN)
        return;
    /* The early ranks' files may have passed for sets of their own. They belong to this one. */
    set_numbering(finder, siblings, NUMBERS_RANKS);
    finder->fresh_since = finder->began_at;
    for (guint i = 0; i < siblings->members->len; i++) {
        guint member = member_at(siblings, i);
        const struct restart_file *file = file_at(study->files, member);
        study->changes[member] = MAX(study->changes[member], 1);
        file_history_version(&finder->history, file)->changes = study->changes[member];
        g_hash_table_add(study->fresh_paths, g_strdup(file->path));
    }
}

static double spread_of(const study_t *study, const struct siblings *siblings)
{
    int64_t earliest = INT64_MAX;
    for (guint i = 0; i < siblings->members->len; i++)
        earliest = MIN(earliest, file_at(study->files, member_at(siblings, i))->mtime);
    return (double)(latest_of(study, siblings) - earliest) * 1e-9;
}

/* If two numbers of a name could count the ranks, it is the one whose files lie close together. */
static void rule_out_numberings(struct finder *finder, const study_t *study, GHashTable *table)
{
    g_autoptr(GHashTable) closest = new_strings();
    GHashTableIter each;
    for (int pass = 0; pass < 2; pass++) {
        g_hash_table_iter_init(&each, table);
        for (struct siblings *siblings; g_hash_table_iter_next(&each, NULL, (void **)&siblings);) {
            if (!siblings_cover(siblings, finder->ranks))
                continue;
            g_autofree char *family = g_strdelimit(g_strdup(siblings->form), "%", '#');
            const struct siblings *other = g_hash_table_lookup(closest, family);
            double spread = spread_of(study, siblings);
            if (!other || spread < spread_of(study, other))
                g_hash_table_insert(closest, g_steal_pointer(&family), siblings);
            else if (pass && !g_str_equal(siblings->form, other->form) &&
                     numbering_of(finder, siblings) == NUMBERS_UNKNOWN &&
                     spread > 2 * spread_of(study, other) + LEAST_QUIET)
                set_numbering(finder, siblings, NUMBERS_OTHER);
        }
    }
}

bool study_has_all_ranks(struct finder *finder, study_t *study, const struct look *look)
{
    g_autoptr(GHashTable) table = siblings_new();
    g_autoptr(GHashTable) latest = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < study->files->len; i++)
        if (file_history_version(&finder->history, file_at(study->files, i))->touched)
            siblings_add(table, file_at(study->files, i)->path, i);
    rule_out_numberings(finder, study, table);
    GHashTableIter each;
    struct siblings *siblings;
    for (g_hash_table_iter_init(&each, table);
         g_hash_table_iter_next(&each, NULL, (void **)&siblings);) {
        const struct siblings *other = g_hash_table_lookup(latest, siblings->form);
        learn_numbering(finder, study, siblings, look);
        if (count_fresh(study, siblings) &&
            (!other || latest_of(study, other) < latest_of(study, siblings)))
            g_hash_table_insert(latest, siblings->form, siblings);
    }
    guint newest = study->newest;
    for (g_hash_table_iter_init(&each, latest);
         g_hash_table_iter_next(&each, NULL, (void **)&siblings);) {
        enum numbering numbering = numbering_of(finder, siblings);
        guint fresh = count_fresh(study, siblings);
        study->ranks_may_follow |= numbering == NUMBERS_UNKNOWN && fresh > 1 &&
                                   g_hash_table_size(study->fresh_paths) < 2 * fresh;
        if (numbering != NUMBERS_RANKS)
            continue;
        if (fresh < (guint)finder->ranks) {
            problem_describe(&finder->obstacle,
                             "only %u of the %d ranks have written a file like %s", fresh,
                             finder->ranks, file_at(study->files, siblings->first)->path);
            return false;
        }
        for (guint i = 0; i < siblings->members->len; i++) {
            guint member = member_at(siblings, i);
            study->bound[member] = study->per_rank[member] = true;
            double later = (double)(file_at(study->files, member)->mtime -
                                    file_at(study->files, siblings->first)->mtime) *
                           1e-9;
            if (member == newest && later < study->quiet)
                study->newest = siblings->first;
        }
    }
    return true;
}
