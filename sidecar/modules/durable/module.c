#include "sidecar/modules/durable/module.h"

#include "diag/json.h"
#include "sidecar/modules/durable/transfer.h"
#include "sidecar/util/worker_thread.h"

#define PROGRESS_SECONDS 1.0

struct task;
typedef int (*task_f)(struct task *task);

/* Belongs to the thread while it runs. */
struct task {
    struct porter *porter; /* only for the loop */
    task_f run;
    int64_t request;
    char *stores, *archive;
    bool aside, insist;
    GArray *ranks, *moved;
    struct transfer transfer;
    struct progress progress;
    json_t *answer;
};

struct porter {
    struct module *module;
    struct module_timer *timer;
    struct background *background;
    struct task *running, *next;
    unsigned beats;
};

static int survey(struct task *task)
{
    g_autoptr(GArray) found = transfer_survey(task->stores);
    json_t *names = json_array();
    char name[GENERATION_TEXT_SIZE];
    for (guint i = 0; i < found->len; i++)
        json_array_append_new(names, json_string(generation_format(
                                         g_array_index(found, struct generation, i), name)));
    return json_object_set_new(task->answer, "generations", names);
}

static int send_data(struct task *task)
{
    return transfer_data_out(&task->transfer, task->aside, task->moved);
}

static int send_parity(struct task *task)
{
    return transfer_parity_out(&task->transfer, task->ranks);
}

static int stage(struct task *task)
{
    for (guint i = 0; i < task->ranks->len && progress_beat(&task->progress); i++) {
        int rank = g_array_index(task->ranks, int, i),
            copied = transfer_in(&task->transfer, rank, task->insist);
        if (copied < 0)
            return -1;
        if (copied)
            g_array_append_val(task->moved, rank);
    }
    return 0;
}

static void work(void *data)
{
    struct task *task = data;
    if (task->run(task) < 0) {
        g_autofree char *error = g_utf8_make_valid(task->transfer.problem.text, -1);
        json_object_update_new(task->answer,
                               json_pack("{s:s, s:b, s:b}", "error", error, "full",
                                         task->transfer.full, "damaged", task->transfer.damaged));
    }
    json_t *ranks = json_array();
    for (guint i = 0; i < task->moved->len; i++)
        json_array_append_new(ranks, json_integer(g_array_index(task->moved, int, i)));
    json_object_set_new(task->answer, "ranks", ranks);
}

static void task_free(void *data)
{
    struct task *task = data;
    g_free(task->stores);
    g_free(task->archive);
    g_array_unref(task->ranks);
    g_array_unref(task->moved);
    json_decref(task->answer);
    g_free(task);
}

static struct task *task_new(struct porter *porter, task_f run, const struct message *request)
{
    struct task *task = g_new0(struct task, 1);
    task->porter = porter;
    task->run = run;
    task->request = message_integer(request, "request");
    task->stores = json_path(module_config(porter->module), "stores");
    task->archive = json_path(module_config(porter->module), "archive");
    task->aside = message_flag(request, "aside");
    task->insist = message_flag(request, "insist");
    task->ranks = g_array_new(false, false, sizeof(int));
    task->moved = g_array_new(false, false, sizeof(int));
    task->transfer = (struct transfer){
        .stores = task->stores, .archive = task->archive, .progress = &task->progress};
    task->answer = json_object();
    generation_parse(message_text(request, "generation"), &task->transfer.generation);
    const json_t *hosts = json_object_get(request->body, "hosts");
    const json_t *ranks = hosts ? json_object_get(hosts, module_host(porter->module))
                                : json_object_get(request->body, "ranks");
    for (size_t i = 0; i < json_array_size(ranks); i++)
        g_array_append_val(task->ranks, (int){(int)json_integer_value(json_array_get(ranks, i))});
    return task;
}

static void answer(struct porter *porter, int64_t request, json_t *body)
{
    json_object_set_new(body, "request", json_integer(request));
    module_report(porter->module, message_new("durable.answer", body));
}

static void on_done(void *data);

static void start_next(struct porter *porter)
{
    if (porter->running || !porter->next)
        return;
    struct problem problem;
    struct task *task = g_steal_pointer(&porter->next);
    porter->background =
        background_start(module_event_base(porter->module),
                         (struct background_task){work, on_done, task_free, task}, &problem);
    if (!porter->background) {
        answer(porter, task->request, json_pack("{s:s}", "error", problem.text));
        task_free(task);
        return;
    }
    porter->running = task;
    porter->beats = 0;
    module_timer_start(porter->timer, PROGRESS_SECONDS, PROGRESS_SECONDS);
}

static void on_done(void *data)
{
    struct task *task = data;
    struct porter *porter = task->porter;
    if (!task->progress.cancelled)
        answer(porter, task->request, json_incref(task->answer));
    task_free(task);
    porter->running = NULL;
    porter->background = NULL;
    module_timer_stop(porter->timer);
    start_next(porter);
}

static void show_progress(void *state)
{
    struct porter *porter = state;
    unsigned beats = porter->running->progress.beats;
    if (beats != porter->beats)
        answer(porter, porter->running->request, json_pack("{s:b}", "working", true));
    porter->beats = beats;
}

static enum disposition on_request(void *state, const struct message *request)
{
    static const struct {
        const char *type;
        task_f run;
    } requests[] = {{"durable.survey", survey},
                    {"durable.data", send_data},
                    {"durable.parity", send_parity},
                    {"durable.stage", stage},
                    {"durable.cancel", NULL}};
    struct porter *porter = state;
    for (size_t i = 0; i < G_N_ELEMENTS(requests); i++) {
        if (strcmp(request->type, requests[i].type) != 0 ||
            (porter->running && porter->running->request == message_integer(request, "request")))
            continue;
        if (porter->running)
            porter->running->progress.cancelled = true;
        g_clear_pointer(&porter->next, task_free);
        porter->next = requests[i].run ? task_new(porter, requests[i].run, request) : NULL;
        start_next(porter);
    }
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem)
{
    (void)problem;
    if (!module_config(module))
        return NULL;
    struct porter *porter = g_new0(struct porter, 1);
    porter->module = module;
    porter->timer = module_timer_new(module, show_progress);
    module_subscribe(module, "durable", on_request);
    return porter;
}

static void stop(void *state)
{
    struct porter *porter = state;
    if (porter->running)
        porter->running->progress.cancelled = true;
    background_abandon(porter->background);
    g_clear_pointer(&porter->next, task_free);
    g_free(porter);
}

const struct module_type durable_module = {MODULE_ABI, "durable", LEVEL_NODE, start, stop};
