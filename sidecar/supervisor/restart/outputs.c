/* Which files are the program's output, and what is done with them between two launches. */
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"

#include <sys/stat.h>
#include <unistd.h>

static bool is_own_stream(int64_t inode)
{
    struct stat status;
    for (int fd = STDOUT_FILENO; fd <= STDERR_FILENO; fd++)
        if (fstat(fd, &status) == 0 && (int64_t)status.st_ino == inode)
            return true;
    return false;
}

/* {path: its size before the launch}, for the files that the program appends to, and the others. */
static json_t *sizes_of(const struct restart *restart)
{
    json_t *record = restart->job->record.restart;
    if (!json_is_object(json_object_get(record, "sizes")))
        json_object_set_new(record, "sizes", json_object());
    return json_object_get(record, "sizes");
}

/* A file that is opened to append needs no copy. Outside the directory, it may be anybody's log. */
static void add_output(struct restart *restart, const char *escaped, bool appends)
{
    json_t *outputs = json_object_get(restart->job->record.restart, "outputs");
    g_autofree char *directory = g_strescape(restart->program.directory, NULL);
    g_autofree char *store = g_strescape(restart->job->settings->store, NULL);
    g_autofree char *memory = g_strescape(restart->program.memory ?: "", NULL);
    if (!appends && *memory && g_str_has_prefix(escaped, memory) &&
        first_warning(restart, WARNED_OF_RESULTS))
        restart_tell(restart,
                     "warning: the program writes %s in " MEMORY_WORD
                     ", which is removed when the job finishes",
                     basename(escaped));
    if (g_str_has_prefix(escaped, restart->job->scratch) || g_str_has_prefix(escaped, store))
        return;
    if (g_str_has_prefix(escaped, directory) && escaped[strlen(directory)] == '/')
        escaped += strlen(directory) + 1;
    if (!appends && !json_object_get(outputs, escaped))
        json_object_set_new(outputs, escaped, json_array());
    if (appends && *escaped != '/' && !json_object_get(sizes_of(restart), escaped))
        json_object_set_new(sizes_of(restart), escaped, json_null());
}

void outputs_note(struct restart *restart)
{
    struct open_file file;
    for (size_t i = 0; i < json_array_size(restart->scan.writing); i++)
        if (open_file_from_json(json_array_get(restart->scan.writing, i), &file) &&
            !is_own_stream(file.inode))
            add_output(restart, file.path, file.appends);
    g_autofree char *progress =
        restart->program.progress_file ? g_strescape(restart->program.progress_file, NULL) : NULL;
    if (progress)
        add_output(restart, progress, false);
}

int outputs_run(struct restart *restart, int (*action)(struct disk_task *), struct problem *problem)
{
    struct job *job = restart->job;
    struct disk_task *task = task_new(restart, action);
    g_strfreev(task->patterns);
    task->patterns = g_strsplit(job->settings->output_files ?: "", "\n", -1);
    task->outputs = json_deep_copy(json_object_get(job->record.restart, "outputs"));
    task->sizes = json_deep_copy(sizes_of(restart));
    task->attempt = MAX(job->record.launches - 1, 0);
    int result = task_run(restart, problem);
    if (!restart->thread) {
        json_object_set(job->record.restart, "outputs", task->outputs);
        json_object_set(job->record.restart, "sizes", task->sizes);
    }
    return result;
}

int outputs_prepare(struct restart *restart, struct problem *problem)
{
    if (!restart->job->settings->appends_output &&
        outputs_run(restart, disk_copy_outputs, problem) < 0)
        return -1;
    /* If such a set fails its trial, the launch that wrote it is void too. */
    bool keeps_sizes = restart->resumed && restart->current->doubt == DOUBT_ORIGIN;
    return keeps_sizes ? 0 : outputs_run(restart, disk_measure_outputs, problem);
}

void outputs_undo(struct restart *restart)
{
    struct problem problem;
    if (outputs_run(restart, disk_undo_outputs, &problem) < 0)
        restart_tell(restart, "warning: the output of the last launch is void, and stays: %s",
                     problem.text);
    else
        restart_tell(restart, "what the last launch has printed is void, as is what it has added "
                              "to files that it does not keep open and --output-files omits");
}
