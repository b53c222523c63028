/*
 * A resumed program must get its state from one checkpoint. Where it reads older files too, and no
 * cycle of names shows that they belong to the set, nothing tells whether they match.
 */
#include "sidecar/restart/older.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"

#define REMEDY                                                                                     \
    "if the newest file is enough, give --saves-at-once; if it only adds to the older ones, give " \
    "--reads-older-files"
#define USES_OLDER                                                                                 \
    "the program reads older restart files beside the newest, which may be of another "            \
    "checkpoint; " REMEDY
#define OUT_OF_TURN                                                                                \
    "the program reads restart files that were written far apart, and writes them in no fixed "    \
    "order, so they may be of two checkpoints; " REMEDY

enum {
    /* Up to this, older files in {memory} are put back, as they would stay on a disk. */
    MOST_CARRIED_FILES = 4096,
    MOST_CARRIED_BYTES = 16 << 20,
};

static int64_t inputs_until(const struct restart *restart)
{
    return json_whole(restart->job->record.restart, "inputs_until");
}

static bool is_vouched_for(const struct settings *settings)
{
    return settings->saves_at_once || settings->reads_older_files || settings->saves_at_halt;
}

void reading_carry_older(const struct restart *restart, struct set *set)
{
    const struct settings *settings = restart->job->settings;
    if (settings->reads_older_files)
        older_carry(set, 0, G_MAXUINT, INT64_MAX);
    else if (restart->program.memory && !is_vouched_for(settings))
        older_carry(set, 0, MOST_CARRIED_FILES, MOST_CARRIED_BYTES);
}

static void add_path(const struct restart *restart, json_t *list, char *name)
{
    g_autofree char *path = file_path(restart->program.base, &(struct restart_file){.path = name});
    json_array_append_new(list, json_from_path(path));
}

static void add_sample(const struct restart *restart, json_t *list, const GPtrArray *files)
{
    for (guint i = 0; i < files->len; i += watch_stride(files->len))
        add_path(restart, list, ((const struct restart_file *)files->pdata[i])->path);
}

static void watch_older(struct restart *restart, const struct set *set, json_t *lists)
{
    g_auto(older_t) older;
    older_find(&older, set, inputs_until(restart));
    json_t *watched = json_array_get(lists, WATCH_OLDER);
    add_sample(restart, json_array_get(lists, WATCH_PREVIOUS), older.previous);
    add_sample(restart, json_array_get(lists, WATCH_OLDEST), older.oldest);
    /* A part lies just before the set. But in memory, any file that was left out may be missed. */
    add_sample(restart, watched, older.recent);
    for (guint i = older.all->len; i-- > 0;)
        if (((const struct restart_file *)older.all->pdata[i])->role)
            g_ptr_array_remove_index_fast(older.all, i);
    if (restart->program.memory && older.all->len) {
        add_sample(restart, watched, older.all);
        add_sample(restart, watched, older.oldest);
    }
    restart->attempt.watches_older = older.previous->len > 0;
}

void reading_begin(struct restart *restart, json_t *lists, json_t *fill)
{
    const struct set *set = restart->resumed ? restart->current : NULL;
    for (int i = 0; i < WATCH_LISTS; i++)
        json_array_append_new(lists, json_array());
    if (!set)
        return;
    g_autoptr(GPtrArray) fresh = g_ptr_array_new();
    for (guint i = 0; i < set->files->len; i++)
        if (file_at(set->files, i)->role == ROLE_NEW)
            g_ptr_array_add(fresh, file_at(set->files, i));
    g_ptr_array_sort(fresh, file_compare_paths);
    add_sample(restart, json_array_get(lists, WATCH_SET), fresh);

    g_autoptr(GPtrArray) parts = g_ptr_array_new_with_free_func(g_free);
    if (trial_begin(restart))
        json_append_paths(set->other_parts, parts);
    for (guint i = 0; i < parts->len; i++)
        add_path(restart, json_array_get(lists, WATCH_PARTS), parts->pdata[i]);
    if (!restart->attempt.doubt && !is_vouched_for(restart->job->settings))
        watch_older(restart, set, lists);
    json_array_extend(fill,
                      json_array_get(lists, restart->attempt.doubt ? WATCH_PARTS : WATCH_OLDER));
}

static bool has_first_names(const struct set *set)
{
    return set->is_tentative && set->began && !set->is_ordered && !set->has_loose_parts;
}

/* The first names of the job have not come again. */
static bool is_no_cycle(const struct restart *restart, const struct set *next)
{
    return has_first_names(restart->current) && next && !next->began && !next->doubt;
}

static bool may_be_first_cycle(const struct restart *restart, const struct set *next)
{
    return has_first_names(restart->current) && restart->scan.sum.read_oldest &&
           !is_no_cycle(restart, next);
}

void reading_judge(struct restart *restart, const struct set *next)
{
    struct attempt *attempt = &restart->attempt;
    const struct restart_report *sum = &restart->scan.sum;
    if (attempt->found > 0 || attempt->rejection || !restart->resumed)
        return;
    if (attempt->watches_older && sum->unwatched)
        restart_tell(restart, "warning: a node cannot watch which restart files the program reads; "
                              "see fs.inotify.max_user_instances");
    else if (attempt->watches_older && sum->uses_older && !may_be_first_cycle(restart, next))
        trial_refuse(restart, USES_OLDER);
    else if (!next || restart->reading != READS_ALL_PARTS || is_vouched_for(restart->job->settings))
        return;
    else if (next->is_out_of_turn || (!attempt->watches_older && is_no_cycle(restart, next)))
        trial_refuse(restart, OUT_OF_TURN);
}
