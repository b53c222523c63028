#include "sidecar/restart/history.h"

static GHashTable *new_table(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
}

void file_history_init(struct file_history *history)
{
    *history = (struct file_history){new_table(), new_table()};
}

void file_history_clear(struct file_history *history)
{
    g_hash_table_unref(history->versions);
    g_hash_table_unref(history->memberships);
}

static char *key_of(const struct restart_file *file)
{
    return g_strdup_printf("%d:%s", file->host, file->path);
}

struct version *file_history_version(const struct file_history *history,
                                     const struct restart_file *file)
{
    g_autofree char *key = key_of(file);
    return g_hash_table_lookup(history->versions, key);
}

static void put_version(GHashTable *versions, const struct restart_file *file, int changes,
                        bool touched)
{
    struct version version = {file->size, file->mtime, file->inode, changes, touched};
    g_hash_table_insert(versions, key_of(file), g_memdup(&version, sizeof version));
}

void file_history_begin(struct file_history *history, const GArray *files)
{
    g_hash_table_remove_all(history->versions);
    g_hash_table_remove_all(history->memberships);
    for (guint i = 0; i < files->len; i++)
        put_version(history->versions, file_at(files, i), 0, false);
}

static bool is_same(const struct version *version, const struct restart_file *file)
{
    return version && version->size == file->size && version->mtime == file->mtime &&
           version->inode == file->inode;
}

bool file_history_note(struct file_history *history, const GArray *files, GPtrArray *changed)
{
    g_autoptr(GHashTable) by_inode = g_hash_table_new(g_int64_hash, g_int64_equal);
    g_autoptr(GHashTable) filling = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    GHashTableIter each;
    g_hash_table_iter_init(&each, history->versions);
    for (struct version *version; g_hash_table_iter_next(&each, NULL, (void **)&version);)
        g_hash_table_insert(by_inode, &version->inode, version);
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        const struct version *old = file_history_version(history, file);
        if (old && old->changes)
            g_hash_table_add(filling, g_strndup(file->path, (size_t)file->match));
    }

    GHashTable *versions = new_table();
    bool only_growth = true;
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        const struct version *old = file_history_version(history, file);
        const struct version *renamed = g_hash_table_lookup(by_inode, &file->inode);
        const struct version *same = is_same(old, file)       ? old
                                     : is_same(renamed, file) ? renamed
                                                              : NULL;
        if (same) {
            put_version(versions, file, same->changes, same->touched);
            continue;
        }
        g_autofree char *match = g_strndup(file->path, (size_t)file->match);
        only_growth &= old ? old->changes && old->inode == file->inode && old->size < file->size
                           : g_hash_table_contains(filling, match);
        put_version(versions, file, (old ? old->changes : 0) + 1, true);
        g_ptr_array_add(changed, file_at(files, i));
    }
    g_hash_table_unref(history->versions);
    history->versions = versions;
    return only_growth;
}

const struct membership *file_history_membership(const struct file_history *history,
                                                 const char *path)
{
    return g_hash_table_lookup(history->memberships, path);
}

void file_history_join(struct file_history *history, const char *path, int64_t batch)
{
    const struct membership *old = file_history_membership(history, path);
    struct membership joined = {batch, old ? old->sets + (old->batch != batch) : 1};
    g_hash_table_insert(history->memberships, g_strdup(path), g_memdup(&joined, sizeof joined));
}
