#include "sidecar/modules/restart/module.h"

#include "common/clock.h"
#include "common/files.h"
#include "common/inject.h"
#include "diag/glib_additions.h"
#include "sidecar/messages/restart.h"
#include "sidecar/messages/tree.h"
#include "sidecar/modules/job/modules.h"
#include "sidecar/modules/restart/command.h"
#include "sidecar/modules/restart/inspect.h"
#include "sidecar/modules/restart/reads.h"
#include "sidecar/overlay/dispatch.h"
#include "sidecar/restart/listing.h"
#include "sidecar/store/walk.h"
#include "sidecar/util/json.h"
#include "sidecar/util/worker_thread.h"

#include <sys/stat.h>
#include <unistd.h>

struct rank {
    pid_t sidecar, child;
    int launch, process;
    uint64_t written;
    double written_at; /* when `written` was last seen to change; 0 before the first look */
    uint64_t activity;
    double looked_at; /* 0 before the first look, and after one that woke the rank */
    double ran_after; /* it is known to have run since then */
};

struct node {
    struct module *module;
    const char *stores, *memory; /* STORE/JOB, and the directory of {memory} in it */
    GArray *ranks;               /* of the latest launch */
    struct reads *reads;
    struct command command;
    struct worker_thread *thread;
    struct message *next; /* a request that waits for the thread */
};

/* Belongs to the thread while it runs. */
struct scan {
    struct node *node; /* only for the loop */
    const char *memory;
    json_t *body;
    struct restart_scan request; /* points into `body` */
    GArray *ranks;

    struct restart_report report;
    json_t *files, *writing;
    struct reads *reads;
    struct problem problem;
};

static char **read_paths(const json_t *array)
{
    g_autoptr(GPtrArray) paths = words_new();
    json_append_paths(array, paths);
    return words_end(paths);
}

static void list_memory(struct scan *scan)
{
    g_auto(GStrv) patterns = read_paths(scan->request.patterns);
    mkdir(scan->memory, 0700);
    g_autoptr(GArray) files =
        listing_read(&(struct search){scan->memory, patterns, NULL, true}, &scan->problem);
    scan->files = files ? listing_to_json(files) : NULL;
}

static void begin_watches(struct scan *scan)
{
    g_auto(GStrv) fill = read_paths(scan->request.fill);
    for (char **path = fill; *path; path++)
        file_make_placeholder(*path);
    char **lists[WATCH_LISTS];
    for (size_t i = 0; i < WATCH_LISTS; i++)
        lists[i] = read_paths(json_array_get(scan->request.watch, i));
    scan->reads = reads_watch(lists);
    for (size_t i = 0; i < WATCH_LISTS; i++)
        g_strfreev(lists[i]);
}

static void inspect(struct scan *scan, struct rank *rank)
{
    struct restart_report *report = &scan->report;
    struct inspection found = {scan->request.sync, scan->request.sample, .writing = scan->writing};
    double began = clock_now();
    inspect_rank(rank->sidecar, rank->child, &found);
    report->running += found.running;
    report->stopped += found.stopped;
    report->in_mpi += found.in_mpi;
    report->linked += found.linked;
    report->spinning += found.spinning;
    report->asleep += found.asleep && found.running && !found.spinning;
    if (found.written != rank->written || rank->written_at == 0)
        rank->written_at = clock_now();
    rank->written = found.written;
    report->idle = MAX(report->idle, clock_now() - rank->written_at);
    if (found.activity != rank->activity && !found.sample)
        rank->ran_after = MAX(rank->ran_after, rank->looked_at);
    rank->activity = found.activity;
    rank->looked_at = found.sample ? 0 : began;
    report->paused = MAX(report->paused, clock_now() - rank->ran_after);
    if (rank->process > 0)
        report->others_idle = MIN(report->others_idle, clock_now() - rank->written_at);
}

static void work(void *data)
{
    struct scan *scan = data;
    const struct restart_scan *request = &scan->request;
    if (request->watch)
        begin_watches(scan);
    if (request->patterns)
        list_memory(scan);
    g_autofree char *marker = request->marker ? g_strcompress(request->marker) : NULL;
    scan->report.others_idle = NEVER_SECONDS;
    scan->report.lacks_marker = marker && access(marker, F_OK) < 0;
    for (guint i = 0; i < scan->ranks->len && request->inspect; i++)
        if (g_array_index(scan->ranks, struct rank, i).launch == request->launch)
            inspect(scan, &g_array_index(scan->ranks, struct rank, i));
}

static void free_scan(void *data)
{
    struct scan *scan = data;
    reads_free(scan->reads);
    json_decref(scan->body);
    json_decref(scan->files);
    json_decref(scan->writing);
    g_array_unref(scan->ranks);
    g_free(scan);
}

static void start_next(struct node *node);

static void answer(void *data)
{
    struct scan *scan = data;
    struct node *node = scan->node;
    for (guint i = 0; i < MIN(node->ranks->len, scan->ranks->len); i++) {
        const struct rank *seen = &g_array_index(scan->ranks, struct rank, i);
        if (seen->sidecar == g_array_index(node->ranks, struct rank, i).sidecar)
            g_array_index(node->ranks, struct rank, i) = *seen;
    }
    if (scan->request.watch) {
        reads_free(node->reads);
        node->reads = g_steal_pointer(&scan->reads);
    }
    reads_report(node->reads, &scan->report);
    scan->report.files = scan->files;
    scan->report.writing = scan->writing;
    module_answer(node->module, "restart.answer",
                  (struct node_answer){.request = scan->request.request,
                                       .error = *scan->problem.text ? scan->problem.text : NULL},
                  restart_report_to_json(&scan->report));
    free_scan(scan);
    node->thread = NULL;
    start_next(node);
}

static void start_next(struct node *node)
{
    if (node->thread || !node->next)
        return;
    struct scan *scan = g_new(struct scan, 1);
    *scan = (struct scan){node, node->memory, json_deep_copy(node->next->body),
                          .ranks = array_copy(node->ranks), .writing = json_array()};
    g_clear_pointer(&node->next, message_unref);
    restart_scan_from_json(scan->body, &scan->request);
    node->thread = worker_thread_start(module_event_base(node->module),
                                       (struct worker_thread_task){work, answer, free_scan, scan},
                                       &scan->problem);
    if (!node->thread)
        answer(scan);
}

static enum disposition on_scan(void *state, const struct message *message)
{
    struct node *node = state;
    struct restart_scan request;
    if (restart_scan_decode(message, &request)) {
        g_clear_pointer(&node->next, message_unref);
        node->next = message_ref(message);
        start_next(node);
    }
    return MESSAGE_PASS;
}

static enum disposition on_joined(void *state, const struct message *message)
{
    struct node *node = state;
    struct client_joined client;
    struct rank_greeting greeting;
    if (!client_joined_decode(message, &client) ||
        !rank_greeting_from_json(client.greeting, &greeting) || greeting.pid <= 1)
        return MESSAGE_PASS;
    for (guint i = node->ranks->len; i-- > 0;) {
        const struct rank *rank = &g_array_index(node->ranks, struct rank, i);
        if (rank->launch < greeting.launch || rank->sidecar == client.pid)
            g_array_remove_index(node->ranks, i);
    }
    struct rank rank = {client.pid, greeting.pid, greeting.launch, .process = greeting.process};
    g_array_append_val(node->ranks, rank);
    return MESSAGE_PASS;
}

static void corrupt(const char *directory)
{
    struct store *store = store_read(directory, NULL);
    const struct extent_header *newest = store ? store_newest(store, (struct generation){0}) : NULL;
    const struct extent *data = newest ? store_find_data(store, newest->generation) : NULL;
    if (data)
        file_flip_byte(data->path, EXTENT_HEADER_BYTES + (int64_t)data->header.bytes / 2);
    store_close(store);
}

static void harm(const struct node *node, const struct rank *rank,
                 const struct restart_inject *order)
{
    if (order->kind != INJECT_CORRUPT)
        kill(-rank->child, order->kind == INJECT_HANG ? SIGSTOP : SIGKILL);
    if (order->kind == INJECT_LOSE)
        remove_tree(node->memory);
    for (size_t i = 0; i < json_array_size(order->stores); i++) {
        g_autofree char *directory =
            rank_directory(node->stores, (int)json_integer_value(json_array_get(order->stores, i)));
        if (order->kind == INJECT_LOSE)
            remove_tree(directory);
        else if (order->kind == INJECT_CORRUPT)
            corrupt(directory);
    }
}

/* The child is never reaped, so its number is its own for as long as the sidecar lives. */
static bool is_live(const struct rank *rank, int launch)
{
    return rank->launch == launch && kill(rank->sidecar, 0) == 0;
}

static enum disposition on_inject(void *state, const struct message *message)
{
    const struct node *node = state;
    struct restart_inject order;
    if (!restart_inject_decode(message, &order))
        return MESSAGE_PASS;
    for (guint i = 0; i < node->ranks->len; i++) {
        const struct rank *rank = &g_array_index(node->ranks, struct rank, i);
        if (is_live(rank, order.launch) && rank->process == order.process)
            harm(node, rank, &order);
    }
    return MESSAGE_PASS;
}

static enum disposition on_signal(void *state, const struct message *message)
{
    const struct node *node = state;
    struct restart_signal order;
    if (!restart_signal_decode(message, &order) || order.signal < 1 || order.signal >= NSIG)
        return MESSAGE_PASS;
    for (guint i = 0; i < node->ranks->len; i++) {
        const struct rank *rank = &g_array_index(node->ranks, struct rank, i);
        if (is_live(rank, order.launch))
            signal_rank(rank->child, order.signal);
    }
    return MESSAGE_PASS;
}

static enum disposition on_run(void *state, const struct message *message)
{
    struct node *node = state;
    struct restart_run request;
    if (!restart_run_decode(message, &request))
        return MESSAGE_PASS;
    bool has_ranks =
        node->ranks->len && g_array_index(node->ranks, struct rank, 0).launch == request.launch;
    if (request.host ? g_str_equal(request.host, module_host(node->module)) : has_ranks)
        command_start(&node->command, &request);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem)
{
    struct job_config config;
    if (!job_read_config(module, &config, problem))
        return NULL;
    g_autofree char *stores = g_build_filename(config.store, config.job, NULL);
    g_autofree char *memory = g_build_filename(stores, MEMORY_DIRECTORY, NULL);
    struct node *node = g_new(struct node, 1);
    *node = (struct node){module, intern_path(stores), intern_path(memory),
                          g_array_new(FALSE, FALSE, sizeof(struct rank)), .command.module = module};
    module_subscribe(module, "client.joined", on_joined);
    module_subscribe(module, "restart.scan", on_scan);
    module_subscribe(module, "restart.inject", on_inject);
    module_subscribe(module, "restart.run", on_run);
    module_subscribe(module, "restart.signal", on_signal);
    return node;
}

static void stop(void *state)
{
    struct node *node = state;
    command_cancel(&node->command);
    worker_thread_abandon(node->thread);
    g_clear_pointer(&node->next, message_unref);
    reads_free(node->reads);
    rmdir(node->memory);
    g_array_unref(node->ranks);
    g_free(node);
}

const struct module_type restart_module = {MODULE_ABI, "restart", LEVEL_NODE, start, stop};
