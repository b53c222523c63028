#include "sidecar/ftrun/record.h"

#include "diag/json.h"
#include "diag/text.h"
#include "sidecar/ftrun/journal.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    RECORD_VERSION = 1
};

char *record_directory(void)
{
    return g_build_filename(g_get_user_state_dir(), "ftckpt", "jobs", NULL);
}

void record_init(struct record *record)
{
    *record = (struct record){.fired = g_ptr_array_new_with_free_func(g_free), .lock = -1};
}

void record_finish(struct record *record)
{
    if (record->writer)
        g_thread_pool_free(g_steal_pointer(&record->writer), FALSE, TRUE);
}

void record_clear(struct record *record)
{
    record_finish(record);
    if (record->lock >= 0) {
        unlink(record->lock_path);
        close(record->lock);
    }
    g_strfreev(record->command);
    g_free(record->store);
    g_ptr_array_unref(record->fired);
    g_free(record->path);
    g_free(record->lock_path);
}

static int take_lock(struct record *record, const char *job, struct problem *problem)
{
    for (;;) {
        int fd = open(record->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600);
        if (fd < 0)
            return problem_set(problem,
                               "cannot keep the job's record in %s: %s; set XDG_STATE_HOME",
                               record->path, g_strerror(errno));
        /* A file system without locks leaves the matter to those of the stores. */
        if (flock(fd, LOCK_EX | LOCK_NB) < 0 && errno == EWOULDBLOCK) {
            close(fd);
            return problem_set(problem, "job \"%s\" is already running", job);
        }
        struct stat status;
        if (fstat(fd, &status) < 0 || status.st_nlink > 0) {
            record->lock = fd;
            return 0;
        }
        close(fd); /* its last holder removed it meanwhile */
    }
}

static json_t *escape_all(char *const *texts, size_t count)
{
    json_t *array = json_array();
    for (size_t i = 0; i < count; i++)
        json_array_append_new(array, json_from_path(texts[i]));
    return array;
}

static void unescape_all(const json_t *array, GPtrArray *texts)
{
    for (size_t i = 0; i < json_array_size(array); i++) {
        const char *text = json_string_value(json_array_get(array, i));
        g_ptr_array_add(texts, g_strcompress(text ? text : ""));
    }
}

bool record_from_json(struct record *record, json_t *json)
{
    int version, finished = false;
    json_int_t born, step;
    json_t *command, *fired;
    const char *commit, *store;
    if (json_unpack(json, "{s:i, s:I, s?b}", "version", &version, "born", &born, "finished",
                    &finished) < 0 ||
        version != RECORD_VERSION)
        return false;
    record->born = (uint64_t)born;
    if (finished)
        return true;
    if (json_unpack(json, "{s:o, s:i, s:s, s:s, s:I, s:i, s:F, s:o}", "command", &command,
                    "workers", &record->workers, "store", &store, "commit", &commit, "step", &step,
                    "faults", &record->faults, "seconds", &record->seconds, "fired", &fired) < 0 ||
        !generation_parse(commit, &record->commit))
        return false;
    GPtrArray *words = g_ptr_array_new();
    unescape_all(command, words);
    g_ptr_array_add(words, NULL);
    g_strfreev(record->command);
    record->command = (char **)g_ptr_array_free(words, FALSE);
    g_ptr_array_set_size(record->fired, 0);
    unescape_all(fired, record->fired);
    g_free(record->store);
    record->store = g_strcompress(store);
    record->step = step;
    record->found = true;
    return true;
}

static void write_text(void *text, void *path)
{
    static bool warned;
    g_autoptr(GError) error = NULL;
    if (!g_file_set_contents_full(path, text, -1, G_FILE_SET_CONTENTS_CONSISTENT, 0600, &error) &&
        !warned) {
        say("warning: the job's record is not up to date: %s", error->message);
        warned = true;
    }
    free(text);
}

int record_open(struct record *record, const char *job, bool fresh, struct problem *problem)
{
    g_autofree char *directory = record_directory();
    g_mkdir_with_parents(directory, 0700);
    record->path = g_strdup_printf("%s/%s.json", directory, job);
    record->lock_path = g_strdup_printf("%s/%s.lock", directory, job);
    if (take_lock(record, job, problem) < 0)
        return -1;
    record->writer = g_thread_pool_new(write_text, record->path, 1, FALSE, NULL);
    if (fresh || !g_file_test(record->path, G_FILE_TEST_EXISTS))
        return 0;
    json_auto_t *json = text_read_json(record->path);
    if (!record_from_json(record, json))
        return problem_set(problem,
                           "%s is damaged, or from a later ftckpt; remove it to resume from the "
                           "stores alone, or start again with --fresh",
                           record->path);
    return 0;
}

int record_claim(struct record *record, char **command, int workers, const char *store, bool strict,
                 struct problem *problem)
{
    g_auto(GStrv) resolved = g_strdupv(command);
    g_autofree char *program = g_find_program_in_path(command[0]);
    g_free(resolved[0]);
    resolved[0] = g_canonicalize_filename(program ? program : command[0], NULL);

    if (strict && record->found &&
        (record->workers != workers ||
         !g_strv_equal((const char *const *)record->command, (const char *const *)resolved))) {
        g_autofree char *line = g_strjoinv(" ", record->command);
        return problem_set(
            problem,
            "this job's checkpoints are those of \"-n %d %.500s\"; run that, or give "
            "--fresh to discard them or --resume-anyway to use them",
            record->workers, line);
    }
    g_strfreev(record->command);
    record->command = g_steal_pointer(&resolved);
    record->workers = workers;
    g_free(record->store);
    record->store = g_strdup(store);
    return 0;
}

static void queue(struct record *record, json_t *json)
{
    g_thread_pool_push(record->writer, json_dumps(json, JSON_INDENT(1)), NULL);
    json_decref(json);
}

json_t *record_to_json(const struct record *record)
{
    char commit[GENERATION_TEXT_SIZE];
    return json_pack(
        "{s:i, s:o, s:i, s:o, s:I, s:s, s:I, s:i, s:f, s:o}", "version", RECORD_VERSION, "command",
        escape_all(record->command, g_strv_length(record->command)), "workers", record->workers,
        "store", json_from_path(record->store), "born", (json_int_t)record->born, "commit",
        generation_format(record->commit, commit), "step", (json_int_t)record->step, "faults",
        record->faults, "seconds", record->seconds, "fired",
        escape_all((char **)record->fired->pdata, record->fired->len));
}

void record_save(struct record *record)
{
    if (record->writer)
        queue(record, record_to_json(record));
}

void record_forget(struct record *record, bool stores_remain)
{
    if (!record->writer)
        return;
    json_int_t born = MAX(g_get_real_time(), (json_int_t)record->commit.run + 1);
    if (stores_remain)
        queue(record, json_pack("{s:i, s:b, s:I}", "version", RECORD_VERSION, "finished", true,
                                "born", born));
    record_finish(record);
    if (!stores_remain)
        unlink(record->path);
}
