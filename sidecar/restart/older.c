#include "sidecar/restart/older.h"

#include "sidecar/restart/names.h"

/* What the set's own files say of the others. The tables are sets of strings. */
typedef struct {
    const struct set *set;
    char *last_name; /* without its numbers */
    GHashTable *paths, *patterns, *families, *per_rank_families;
    guint new_count;
    bool repeats_paths; /* each host has files of its own, under the same names */
} own_t;

static void own_clear(own_t *own)
{
    g_free(own->last_name);
    g_hash_table_unref(own->paths);
    g_hash_table_unref(own->patterns);
    g_hash_table_unref(own->families);
    g_hash_table_unref(own->per_rank_families);
}
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(own_t, own_clear)

static bool has_last_name(const own_t *own, const struct restart_file *file)
{
    g_autofree char *pattern = file_pattern(file);
    return g_str_equal(pattern, own->last_name);
}

static bool is_own(const own_t *own, const struct restart_file *file)
{
    const struct set *set = own->set;
    if (set->has_loose_parts)
        return file->role == ROLE_NEW && (set->is_together || has_last_name(own, file));
    /* In a tentative set, no name may have come again to show that the earlier ones are parts. */
    bool has_parts = set->began && (set->is_ordered || !set->is_tentative);
    return file->role == ROLE_NEW || (has_parts && file->role && file->mtime >= set->began);
}

static void own_find(own_t *own, const struct set *set)
{
    *own = (own_t){.set = set,
                   .last_name = name_pattern(set->file, 0, NULL),
                   .paths = new_strings(),
                   .patterns = new_strings(),
                   .families = new_strings(),
                   .per_rank_families = new_strings()};
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        if (!file->match || !is_own(own, file))
            continue;
        bool is_first_copy = g_hash_table_add(own->paths, g_strdup(file->path));
        own->repeats_paths |= !is_first_copy && file->role == ROLE_NEW;
        own->new_count += is_first_copy && file->role == ROLE_NEW;
        g_hash_table_add(own->patterns, file_pattern(file));
        g_hash_table_add(own->families, file_family(file));
        if (file->per_rank)
            g_hash_table_add(own->per_rank_families, file_family(file));
    }
}

static bool is_in(GHashTable *families, const struct restart_file *file)
{
    g_autofree char *family = file_family(file);
    return g_hash_table_contains(families, family);
}

static bool is_older(const own_t *own, const struct restart_file *file)
{
    if (!file->match || g_hash_table_contains(own->paths, file->path))
        return false;
    if (!own->set->has_loose_parts)
        return is_in(own->families, file);
    g_autofree char *pattern = file_pattern(file);
    return !g_hash_table_contains(own->patterns, pattern);
}

/* Oldest first. A file that was put back is on several hosts; without `every_copy`, the latest. */
static GPtrArray *list_older(const struct set *set, const own_t *own, int64_t inputs_until,
                             bool every_copy)
{
    GPtrArray *files = g_ptr_array_new();
    g_autoptr(GHashTable) places = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; i < set->files->len; i++) {
        struct restart_file *file = file_at(set->files, i);
        if (file->mtime <= inputs_until || !is_older(own, file))
            continue;
        guint place = GPOINTER_TO_UINT(g_hash_table_lookup(places, file->path));
        if (!place || every_copy) {
            g_ptr_array_add(files, file);
            g_hash_table_insert(places, file->path, GUINT_TO_POINTER(files->len));
        } else if (file_compare_times(&files->pdata[place - 1], &file) < 0) {
            files->pdata[place - 1] = file;
        }
    }
    g_ptr_array_sort(files, file_compare_times);
    return files;
}

static GPtrArray *slice(const GPtrArray *files, guint from, guint count)
{
    GPtrArray *part = g_ptr_array_sized_new(count);
    for (guint i = 0; i < count; i++)
        g_ptr_array_add(part, files->pdata[from + i]);
    g_ptr_array_sort(part, file_compare_paths);
    return part;
}

void older_find(older_t *older, const struct set *set, int64_t inputs_until)
{
    g_auto(own_t) own;
    own_find(&own, set);
    g_autoptr(GPtrArray) files = list_older(set, &own, inputs_until, false);
    guint count = MIN(own.new_count, files->len);
    guint twice = MIN(2 * count, files->len);
    *older = (older_t){slice(files, 0, files->len), slice(files, files->len - count, count),
                       slice(files, 0, count), slice(files, files->len - twice, twice)};
}

void older_clear(older_t *older)
{
    g_ptr_array_unref(older->all);
    g_ptr_array_unref(older->previous);
    g_ptr_array_unref(older->oldest);
    g_ptr_array_unref(older->recent);
}

void older_carry(struct set *set, int64_t inputs_until, guint most_files, int64_t most_bytes)
{
    g_auto(own_t) own;
    own_find(&own, set);
    g_autoptr(GPtrArray) files = list_older(set, &own, inputs_until, own.repeats_paths);
    int64_t bytes = 0;
    for (guint i = 0; i < files->len; i++)
        bytes += ((const struct restart_file *)files->pdata[i])->size;
    for (guint i = 0; i < files->len && files->len <= most_files && bytes <= most_bytes; i++) {
        struct restart_file *file = files->pdata[i];
        if (file->role)
            continue;
        file->role = ROLE_CARRIED;
        file->per_rank = is_in(own.per_rank_families, file);
    }
}
