/*
 * A program that starts again may empty its log and its trajectory, or may insist on finding them.
 * So they are copied before a relaunch, and a copy stays only if the program has begun anew.
 */
#include "sidecar/restart/disk.h"
#include "sidecar/util/json.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#define SUFFIX ".attempt"

enum {
    COMPARED_BYTES = 1 << 20 /* at each end of a copy */
};

static char *path_of(const struct disk_task *task, const char *key)
{
    g_autofree char *name = g_strcompress(key);
    return file_path(task->base, &(struct restart_file){.path = name});
}

static char *copy_name(const char *path, int attempt)
{
    return g_strdup_printf("%s" SUFFIX "%d", path, attempt);
}

static bool agree_at(int one, int other, int64_t offset, size_t size)
{
    g_autofree char *a = g_new(char, size + 1), *b = g_new(char, size + 1);
    return pread(one, a, size, offset) == (ssize_t)size &&
           pread(other, b, size, offset) == (ssize_t)size && memcmp(a, b, size) == 0;
}

static bool begins_with(const char *path, const char *copy, int64_t size)
{
    int fds[] = {open(path, O_RDONLY | O_CLOEXEC), open(copy, O_RDONLY | O_CLOEXEC)};
    int64_t part = MIN(size, COMPARED_BYTES);
    bool begins = agree_at(fds[0], fds[1], 0, (size_t)part) &&
                  agree_at(fds[0], fds[1], size - part, (size_t)part);
    for (size_t i = 0; i < G_N_ELEMENTS(fds); i++)
        if (fds[i] >= 0)
            close(fds[i]);
    return begins;
}

int disk_settle_outputs(struct disk_task *task)
{
    const char *key;
    json_t *copies;
    json_object_foreach (task->outputs, key, copies) {
        g_autofree char *name = g_strcompress(key);
        struct restart_file output = {.path = name}, file;
        g_autofree char *path = file_path(task->base, &output);
        for (size_t i = 0; i < json_array_size(copies); i++, task->beats++) {
            int attempt = (int)json_integer_value(json_array_get(copies, i));
            g_autofree char *copy = copy_name(path, attempt);
            if (!file_look(copy, &file))
                continue;
            if (begins_with(path, copy, file.size))
                unlink(copy);
            else
                g_ptr_array_add(
                    task->lines,
                    g_strdup_printf(
                        "the program has begun %s anew; what it held before is in %s" SUFFIX "%d",
                        output.path, output.path, attempt));
        }
        json_array_clear(copies);
    }
    return 0;
}

static int copy_output(struct disk_task *task, const char *path, json_t *copies)
{
    struct restart_file file;
    if (!file_look(path, &file) || file.size == 0)
        return 0;
    for (int attempt = task->attempt;; attempt++) {
        g_autofree char *copy = copy_name(path, attempt);
        uint64_t sum;
        if (g_file_test(copy, G_FILE_TEST_EXISTS))
            continue;
        if (disk_read(task, path, copy, &sum) >= 0 && disk_sync(copy) == 0)
            return json_array_append_new(copies, json_integer(attempt));
        problem_describe(&task->problem,
                         "cannot copy %s, which the program may empty when it starts again: %s "
                         "(--appends-output says that it does not)",
                         path, g_strerror(errno));
        unlink(copy);
        return -1;
    }
}

static int add_matches(struct disk_task *task)
{
    if (disk_list_files(task) < 0)
        return -1;
    for (guint i = 0; i < task->files->len; i++) {
        g_autofree char *key = g_strescape(file_at(task->files, i)->path, NULL);
        if (!strstr(key, SUFFIX) && !json_object_get(task->outputs, key))
            json_object_set_new(task->outputs, key, json_array());
    }
    return 0;
}

int disk_copy_outputs(struct disk_task *task)
{
    disk_settle_outputs(task);
    if (add_matches(task) < 0)
        return -1;
    const char *key;
    json_t *copies;
    json_object_foreach (task->outputs, key, copies) {
        g_autofree char *path = path_of(task, key);
        if (copy_output(task, path, copies) < 0)
            return -1;
    }
    return 0;
}

int disk_measure_outputs(struct disk_task *task)
{
    if (add_matches(task) < 0)
        return -1;
    json_object_update(task->sizes, task->outputs);
    const char *key;
    json_t *size;
    json_object_foreach (task->sizes, key, size) {
        g_autofree char *path = path_of(task, key);
        struct restart_file file;
        json_object_set_new(task->sizes, key, json_integer(file_look(path, &file) ? file.size : 0));
        task->beats++;
    }
    return 0;
}

/* Others may have added to the file too, so all of it is kept in a copy. */
static int cut_back(struct disk_task *task, const char *key, int64_t size)
{
    g_autofree char *path = path_of(task, key);
    json_auto_t *copies = json_array();
    struct restart_file file;
    if (!file_look(path, &file) || file.size <= size)
        return 0;
    if (copy_output(task, path, copies) < 0)
        return -1;
    if (truncate(path, size) < 0)
        return problem_set(&task->problem, "cannot cut back %s: %s", path, g_strerror(errno));
    g_ptr_array_add(
        task->lines,
        g_strdup_printf("cut %s back to where the launch began; all that it held is in %s" SUFFIX
                        "%d",
                        key, key, (int)json_integer_value(json_array_get(copies, 0))));
    return 0;
}

static int put_back_copy(struct disk_task *task, const char *key, json_t *copies)
{
    g_autofree char *path = path_of(task, key);
    g_autofree char *copy = copy_name(path, (int)json_integer_value(json_array_get(copies, 0)));
    uint64_t sum;
    if (disk_read(task, copy, path, &sum) < 0 || disk_sync(path) < 0)
        return problem_set(&task->problem, "cannot put back %s from %s: %s", path, copy,
                           g_strerror(errno));
    unlink(copy);
    return json_array_clear(copies);
}

int disk_undo_outputs(struct disk_task *task)
{
    const char *key;
    json_t *size;
    json_object_foreach (task->sizes, key, size) {
        json_t *copies = json_object_get(task->outputs, key);
        if ((json_array_size(copies) && put_back_copy(task, key, copies) < 0) ||
            (json_is_integer(size) && cut_back(task, key, json_integer_value(size)) < 0))
            return -1;
    }
    return 0;
}
