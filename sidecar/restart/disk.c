#include "sidecar/restart/disk.h"

#include "common/files.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#define MANIFEST "manifest.json"
#define ASIDE "set-aside"

enum {
    CHUNK_BYTES = 1 << 20,
    BYTES_PER_SYNC = 1 << 30, /* the last sync gives no sign of progress, so it must be short */
};

void disk_task_free(struct disk_task *task)
{
    if (!task)
        return;
    g_free(task->base);
    g_free(task->directory);
    g_strfreev(task->patterns);
    g_free(task->progress_file);
    g_free(task->command);
    set_free(task->set);
    json_decref(task->outputs);
    json_decref(task->sizes);
    g_clear_pointer(&task->files, g_array_unref);
    g_clear_pointer(&task->sets, g_ptr_array_unref);
    g_ptr_array_unref(task->lines);
    g_free(task);
}

static struct search search_of(const struct disk_task *task)
{
    return (struct search){task->base, task->patterns, task->directory, false};
}

static char *copy_directory(const struct disk_task *task, struct generation generation)
{
    char name[GENERATION_TEXT_SIZE];
    return g_build_filename(task->directory, generation_format(generation, name), NULL);
}

/* Numbered, since files of several directories may have one name. */
static char *name_in(const char *directory, guint index, const struct restart_file *file)
{
    return g_strdup_printf("%s/%u-%.200s", directory, index, basename(file->path));
}

static int fail(struct disk_task *task, const char *verb, const char *path)
{
    return problem_set(&task->problem, "cannot %s %s: %s", verb, path, g_strerror(errno));
}

int disk_sync(const char *path)
{
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    int result = fd < 0 || (fsync(fd) < 0 && errno != EINVAL) ? -1 : 0, error = errno;
    if (fd >= 0)
        close(fd);
    errno = error;
    return result;
}

static int64_t pour(struct disk_task *task, int from, int to, uint64_t *sum)
{
    g_autofree char *chunk = g_malloc(CHUNK_BYTES);
    int64_t size = 0;
    for (ssize_t got; (got = read(from, chunk, CHUNK_BYTES)); size += got, task->beats++) {
        if (got < 0 || (to >= 0 && pages_write(to, chunk, (size_t)got, size) < 0))
            return -1;
        if (to >= 0 && (size + got) / BYTES_PER_SYNC > size / BYTES_PER_SYNC)
            fdatasync(to);
        *sum = checksum_record(*sum, chunk, (size_t)got);
    }
    return size;
}

int64_t disk_read(struct disk_task *task, const char *source, const char *target, uint64_t *sum)
{
    struct stat status;
    int from = open(source, O_RDONLY | O_CLOEXEC), to = -1;
    bool ready =
        from >= 0 && fstat(from, &status) == 0 &&
        (!target || (to = open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600)) >= 0);
    *sum = 0;
    int64_t size = ready ? pour(task, from, to, sum) : -1;
    if (size >= 0 && target) {
        fchmod(to, status.st_mode & 0777);
        futimens(to, (struct timespec[]){status.st_atim, status.st_mtim});
    }
    int error = errno;
    if (to >= 0 && close(to) < 0) {
        error = errno;
        size = -1;
    }
    if (from >= 0)
        close(from);
    errno = error;
    return size;
}

int disk_list_files(struct disk_task *task)
{
    if (task->progress_file)
        file_look(task->progress_file, &task->progress);
    struct search search = search_of(task);
    return (task->files = listing_read(&search, &task->problem)) ? 0 : -1;
}

static int newest_first(const void *a, const void *b)
{
    return generation_compare((*(struct set *const *)b)->generation,
                              (*(struct set *const *)a)->generation);
}

int disk_list_sets(struct disk_task *task)
{
    g_autoptr(GDir) entries = g_dir_open(task->directory, 0, NULL);
    task->sets = g_ptr_array_new_with_free_func((GDestroyNotify)set_free);
    for (const char *name; entries && (name = g_dir_read_name(entries));) {
        g_autofree char *path = g_build_filename(task->directory, name, MANIFEST, NULL);
        struct generation generation;
        if (!generation_parse(name, &generation) || !g_file_test(path, G_FILE_TEST_EXISTS))
            continue;
        json_auto_t *json = json_load_file(path, 0, NULL);
        struct problem why;
        struct set *set = set_from_json(json, &why);
        if (json_integer_value(json_object_get(json, "version")) > SET_VERSION)
            return problem_set(&task->problem, "%s cannot be read: %s", path, why.text);
        if (set)
            g_ptr_array_add(task->sets, set);
        else
            g_ptr_array_add(task->lines,
                            g_strdup_printf("warning: %s is passed over: %s", path, why.text));
    }
    g_ptr_array_sort(task->sets, newest_first);
    return 0;
}

static int copy_files(struct disk_task *task, const char *directory)
{
    const GArray *files = task->set->files;
    if (g_mkdir_with_parents(directory, 0700) < 0)
        return fail(task, "create", directory);
    for (guint i = 0; i < files->len; i++) {
        struct restart_file *file = file_at(files, i);
        g_autofree char *source = file_path(task->base, file),
                        *target = name_in(directory, i, file);
        if (!file->role)
            continue;
        int64_t size = disk_read(task, source, target, &file->sum);
        if (size < 0)
            fail(task, "copy", source);
        if (!file_is_unchanged(source, file) || (size >= 0 && size != file->size))
            return DISK_OVERTAKEN;
        if (size < 0)
            return -1;
    }
    /* Only now, so that the program's files are needed for as short a time as can be. */
    for (guint i = 0; i < files->len; i++, task->beats++) {
        g_autofree char *target = name_in(directory, i, file_at(files, i));
        if (file_at(files, i)->role && disk_sync(target) < 0)
            return fail(task, "write", target);
    }
    return 0;
}

int disk_copy(struct disk_task *task)
{
    g_autofree char *directory = copy_directory(task, task->set->generation);
    int result = copy_files(task, directory);
    if (result != 0)
        remove_tree(directory);
    return result;
}

static void remove_copies(struct disk_task *task, struct generation newest)
{
    g_autoptr(GDir) entries = g_dir_open(task->directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries)); task->beats++) {
        struct generation generation;
        g_autofree char *path = g_build_filename(task->directory, name, NULL);
        g_autofree char *manifest = g_build_filename(path, MANIFEST, NULL);
        if (!generation_parse(name, &generation) || generation_compare(generation, newest) == 0 ||
            generation_compare(generation, task->spared) == 0 ||
            generation_compare(generation, task->first) == 0)
            continue;
        unlink(manifest);
        remove_tree(path);
    }
}

int disk_seal(struct disk_task *task)
{
    g_autofree char *directory = copy_directory(task, task->set->generation);
    g_autofree char *path = g_build_filename(directory, MANIFEST, NULL);
    json_auto_t *manifest = set_to_json(task->set);
    g_autofree char *text = json_dumps(manifest, JSON_COMPACT);
    if (file_write(path, text, strlen(text), WRITE_ATOMIC, 0600, &task->problem) < 0)
        return -1;
    if (disk_sync(directory) < 0 || disk_sync(task->directory) < 0)
        return fail(task, "sync", directory);
    remove_copies(task, task->set->generation);
    return 0;
}

int disk_tidy(struct disk_task *task)
{
    g_autofree char *work = g_build_filename(task->directory, WORK_DIRECTORY, NULL);
    g_autofree char *parent = g_path_get_dirname(task->directory);
    remove_tree(work);
    rmdir(task->directory);
    rmdir(parent);
    return 0;
}

int disk_remove(struct disk_task *task)
{
    g_autofree char *aside = g_build_filename(task->directory, ASIDE, NULL);
    remove_copies(task, (struct generation){0});
    remove_tree(aside);
    return disk_tidy(task);
}

int disk_remove_placeholders(struct disk_task *task)
{
    if (disk_list_files(task) < 0)
        return -1;
    bool has_removed = false;
    for (guint i = 0; i < task->files->len; i++, task->beats++) {
        const struct restart_file *file = file_at(task->files, i);
        g_autofree char *path = file_path(task->base, file);
        has_removed |= file_is_placeholder(file) && unlink(path) == 0;
    }
    struct search search = search_of(task);
    if (has_removed)
        listing_remove_empty(&search);
    return 0;
}

void disk_corrupt(const char *directory, const struct set *set)
{
    char name[GENERATION_TEXT_SIZE];
    g_autofree char *copy =
        g_build_filename(directory, generation_format(set->generation, name), NULL);
    for (guint i = 0; i < set->files->len; i++) {
        g_autofree char *path = name_in(copy, i, file_at(set->files, i));
        file_flip_byte(path, file_at(set->files, i)->size / 2);
    }
}

static bool is_sound(struct disk_task *task, const char *path, const struct restart_file *file)
{
    uint64_t sum;
    struct restart_file now;
    return file_look(path, &now) && now.size == file->size &&
           disk_read(task, path, NULL, &sum) == file->size && sum == file->sum;
}

/* Else a program that looks for its newest file would find a torn one. */
static int set_aside(struct disk_task *task)
{
    g_autoptr(GHashTable) known = g_hash_table_new(g_str_hash, g_str_equal);
    g_autofree char *aside = g_build_filename(task->directory, ASIDE, NULL);
    for (guint i = 0; i < task->set->files->len; i++)
        g_hash_table_insert(known, file_at(task->set->files, i)->path,
                            file_at(task->set->files, i));
    guint count = 0;
    for (guint i = 0; i < task->files->len; i++, task->beats++) {
        const struct restart_file *file = file_at(task->files, i);
        const struct restart_file *then = g_hash_table_lookup(known, file->path);
        if (then && (then->role || (then->size == file->size && then->mtime == file->mtime)))
            continue;
        if (count++ == 0) {
            remove_tree(aside);
            g_mkdir_with_parents(aside, 0700);
        }
        uint64_t sum;
        g_autofree char *path = file_path(task->base, file), *target = name_in(aside, count, file);
        if (rename(path, target) < 0 && errno != ENOENT &&
            (disk_read(task, path, target, &sum) < 0 || unlink(path) < 0))
            return fail(task, "move aside", path);
    }
    if (count)
        g_ptr_array_add(task->lines,
                        g_strdup_printf("moved %u later restart file%s, of no whole set, to %s",
                                        count, count == 1 ? "" : "s", aside));
    return 0;
}

int disk_remove_stop_files(struct disk_task *task)
{
    for (char **name = task->patterns; *name; name++) {
        struct restart_file file = {.path = *name};
        g_autofree char *path = file_path(task->base, &file), *text = NULL;
        if (!file_look(path, &file) || file.size > MOST_STOP_FILE_BYTES ||
            !g_file_get_contents(path, &text, NULL, NULL) || (int64_t)strlen(text) != file.size ||
            !strstr(task->command, g_strstrip(text)))
            continue;
        if (unlink(path) < 0)
            return fail(task, "remove the stop file", path);
        g_ptr_array_add(task->lines,
                        g_strdup_printf("removed %s, which --halt-command has left", *name));
    }
    return 0;
}

/* Nothing is changed before every file is known to be at hand. */
int disk_put_back(struct disk_task *task)
{
    const GArray *files = task->set->files;
    g_autofree char *directory = copy_directory(task, task->set->generation);
    g_autofree bool *wanted = g_new0(bool, files->len + 1);
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        g_autofree char *path = file_path(task->base, file), *copy = name_in(directory, i, file);
        wanted[i] = file->role && !is_sound(task, path, file);
        if (wanted[i] && !is_sound(task, copy, file)) {
            problem_describe(&task->problem, "%s is missing or damaged", copy);
            return DISK_DAMAGED;
        }
    }
    struct search search = search_of(task);
    if (disk_list_files(task) < 0 || set_aside(task) < 0)
        return -1;
    listing_remove_empty(&search);
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        g_autofree char *path = file_path(task->base, file), *copy = name_in(directory, i, file);
        g_autofree char *parent = g_path_get_dirname(path);
        uint64_t sum = file->sum;
        /* A new file, which a rank that lingers cannot have open. */
        if (wanted[i] &&
            (g_mkdir_with_parents(parent, 0777) < 0 || (unlink(path) < 0 && errno != ENOENT) ||
             disk_read(task, copy, path, &sum) < 0))
            return fail(task, "put back", path);
        if (sum != file->sum)
            return problem_set(&task->problem, "%s has changed while it was read", copy);
        if (file->role)
            file_set_time(path, file);
    }
    return 0;
}
