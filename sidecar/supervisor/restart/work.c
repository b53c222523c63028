/* What takes time: a task on the shared file system, and a question to the nodes. */
#include "common/clock.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"
#include "sidecar/util/loop.h"
#include "sidecar/util/worker_thread.h"

void task_abandon(struct restart *restart)
{
    if (restart->thread)
        worker_thread_abandon(g_steal_pointer(&restart->thread));
    else
        disk_task_free(restart->task);
    restart->task = NULL;
}

struct disk_task *task_new(struct restart *restart, int (*action)(struct disk_task *))
{
    const struct program *program = &restart->program;
    task_abandon(restart);
    struct disk_task *task = restart->task = g_new0(struct disk_task, 1);
    task->action = action;
    task->base = g_strdup(program->directory);
    task->directory = g_strdup(program->copies);
    task->patterns =
        program->patterns && !program->memory ? g_strdupv(program->patterns) : g_new0(char *, 1);
    task->lines = g_ptr_array_new_with_free_func(g_free);
    task->owner = restart;
    return task;
}

static void work(void *data)
{
    struct disk_task *task = data;
    double began = clock_now();
    task->result = task->action(task);
    task->seconds = clock_now() - began;
}

static void finish(void *data)
{
    const struct disk_task *task = data;
    struct restart *restart = task->owner;
    restart->thread = NULL;
    for (guint i = 0; i < task->lines->len; i++)
        restart_tell(restart, "%s", (const char *)task->lines->pdata[i]);
    loop_after(restart->timer, 0);
}

static void discard(void *task)
{
    disk_task_free(task);
}

void task_start(struct restart *restart)
{
    struct disk_task *task = restart->task;
    restart->beats = 0;
    restart->beaten_at = clock_now();
    restart->thread = worker_thread_start(restart->job->base,
                                          (struct worker_thread_task){work, finish, discard, task},
                                          &task->problem);
    if (!restart->thread)
        task->result = -1;
}

bool task_is_stuck(struct restart *restart)
{
    unsigned beats = restart->thread ? restart->task->beats : 0;
    if (beats != restart->beats)
        restart->beaten_at = clock_now();
    restart->beats = beats;
    return restart->thread &&
           clock_now() > restart->beaten_at + restart->job->settings->durable_timeout;
}

int task_run(struct restart *restart, struct problem *problem)
{
    struct job *job = restart->job;
    for (task_start(restart); restart->thread; job_wait(job, job->tick)) {
        if (job->hurried)
            return problem_set(problem, "it was interrupted");
        if (task_is_stuck(restart))
            return problem_set(
                problem, "the file system of %s has not answered for %g s (--durable-timeout)",
                restart->program.copies, job->settings->durable_timeout);
    }
    problem_describe(problem, "%s", restart->task->problem.text);
    return restart->task->result;
}

static void free_listing(void *files)
{
    if (files)
        g_array_unref(files);
}

void scan_clear(struct scan *scan)
{
    gather_end(&scan->gather);
    g_clear_pointer(&scan->files, g_ptr_array_unref);
    json_decref(scan->writing);
    *scan = (struct scan){.gather = scan->gather};
}

void scan_start(struct restart *restart, struct restart_scan request, bool lists)
{
    struct job *job = restart->job;
    struct scan *scan = &restart->scan;
    char **patterns = restart->program.patterns;
    scan_clear(scan);
    scan->files = g_ptr_array_new_with_free_func(free_listing);
    g_ptr_array_set_size(scan->files, hosts_count(&job->hosts));
    scan->writing = json_array();
    scan->sum.others_idle = NEVER_SECONDS;
    scan->patience = request.sync ? job->settings->durable_timeout : job->settings->node_timeout;
    for (int i = 0; i < hosts_count(&job->hosts); i++)
        scan->awaited += hosts_at(&job->hosts, i)->load > 0;

    json_auto_t *globs = lists && restart->program.memory
                             ? json_from_paths(patterns, g_strv_length(patterns))
                             : NULL;
    request.patterns = globs;
    request.launch = job->launch.number;
    g_autofree char **names = hosts_list_names(&job->hosts);
    gather_start(&scan->gather, names, restart_scan_encode(&request));
    scan->failed = gather_check_sent(&scan->gather, NULL) < 0;
}

static void add_report(struct restart_report *sum, const struct restart_report *report)
{
    sum->running += report->running;
    sum->stopped += report->stopped;
    sum->in_mpi += report->in_mpi;
    sum->linked += report->linked;
    sum->spinning += report->spinning;
    sum->asleep += report->asleep;
    sum->idle = MAX(sum->idle, report->idle);
    sum->others_idle = MIN(sum->others_idle, report->others_idle);
    sum->paused = MAX(sum->paused, report->paused);
    sum->read |= report->read;
    sum->read_others |= report->read_others;
    sum->read_oldest |= report->read_oldest;
    sum->uses_older |= report->uses_older;
    sum->unwatched |= report->unwatched;
}

enum disposition scan_take_answer(void *state, const struct message *message)
{
    struct restart *restart = state;
    struct scan *scan = &restart->scan;
    struct node_answer answer;
    struct restart_report report;
    const struct host *host = hosts_find(&restart->job->hosts, message->host);
    if (!gather_accept(&scan->gather, message, &answer) || !host || !host->load)
        return MESSAGE_HANDLED;
    GArray *files = scan->files->pdata[host->index] = listing_new();
    if (!restart_report_from_json(message->body, &report) ||
        (report.files && !listing_from_json(report.files, files))) {
        codec_refuse();
        answer.error = "the answer is malformed";
    }
    if (answer.error && first_warning(restart, WARNED_OF_DISK))
        restart_tell(restart, "warning: the restart files on %s cannot be watched: %s", host->name,
                     answer.error);
    for (guint i = 0; i < files->len; i++)
        file_at(files, i)->host = host->index;
    scan->failed |= answer.error != NULL;
    add_report(&scan->sum, &report);
    json_array_extend(scan->writing, (json_t *)report.writing);
    scan->without_marker = report.lacks_marker ? host->name : scan->without_marker;
    if (--scan->awaited == 0)
        loop_after(restart->timer, 0);
    return MESSAGE_HANDLED;
}

bool scan_is_over(struct restart *restart)
{
    const struct job *job = restart->job;
    struct scan *scan = &restart->scan;
    for (int i = 0; i < hosts_count(&job->hosts) && scan->awaited > 0; i++)
        scan->failed |= hosts_at(&job->hosts, i)->load && hosts_at(&job->hosts, i)->dead;
    scan->failed |=
        scan->awaited > 0 && (job->hurried || gather_is_over(&scan->gather, scan->patience));
    return scan->failed || scan->awaited == 0;
}

void scan_run(struct restart *restart, struct restart_scan request, bool lists)
{
    for (scan_start(restart, request, lists); !scan_is_over(restart);)
        job_wait(restart->job, restart->job->tick);
}

GArray *scan_merge_files(const struct scan *scan)
{
    GArray *all = listing_new();
    for (guint host = 0; host < scan->files->len; host++) {
        const GArray *files = scan->files->pdata[host];
        for (guint i = 0; files && i < files->len; i++)
            listing_add(all, file_at(files, i));
    }
    return all;
}
