/* The real ftctl, against a real root that knows many nodes and against a full history. */
#include "bench/commands.h"
#include "bench/job.h"
#include "common/clock.h"
#include "common/files.h"
#include "sidecar/modules/diagnosis/history.h"
#include "sidecar/modules/diagnosis/root.h"
#include "sidecar/util/shipped.h"

#include <event2/event.h>
#include <signal.h>

enum {
    PASSES = 7,
    ONE_IN = 50, /* nodes is not healthy */
};

struct command_run {
    const char *arguments;
    double times[PASSES];
    int lines;
    struct problem problem;
    _Atomic bool over;
};

static void *run_command(void *data)
{
    struct command_run *run = data;
    g_autofree char *program = sibling_program("ftctl");
    g_autofree char *line = g_strconcat("ftctl ", run->arguments, NULL);
    g_auto(GStrv) words = g_strsplit(line, " ", -1);
    g_free(words[0]);
    words[0] = g_steal_pointer(&program);
    for (int pass = 0; pass < PASSES && !run->problem.text[0]; pass++) {
        g_autofree char *output = NULL, *errors = NULL;
        int status = -1;
        double start = clock_now();
        g_spawn_sync(NULL, words, NULL, 0, NULL, NULL, &output, &errors, &status, NULL);
        run->times[pass] = 1e3 * (clock_now() - start);
        if (status != 0)
            problem_describe(&run->problem, "%s failed: %s", line, errors ? errors : "");
        run->lines = 0;
        for (const char *at = output; at && *at; at++)
            run->lines += *at == '\n';
    }
    run->over = true;
    return NULL;
}

static int time_command(struct table *table, struct event_base *base, const char *arguments,
                        struct problem *problem)
{
    struct command_run run = {.arguments = arguments};
    GThread *thread = g_thread_new("ftctl", run_command, &run);
    while (base && !run.over) {
        event_base_loopexit(base, &(struct timeval){0, 20000});
        event_base_dispatch(base);
    }
    g_thread_join(thread);
    if (run.problem.text[0])
        return problem_set(problem, "%s", run.problem.text);
    table_row(table, "{ss si sf sf}", "command", arguments, "lines", run.lines, "median_ms",
              samples_median(run.times, PASSES), "worst_ms",
              samples_quantile(run.times, PASSES, 1));
    return 0;
}

static const struct column columns[] = {{"command", "ftctl", 0},
                                        {"lines", "lines", 0},
                                        {"median_ms", "median, ms", 1},
                                        {"worst_ms", "worst, ms", 1},
                                        {0}};

static void launch_nothing(void *argument G_GNUC_UNUSED, const char *host G_GNUC_UNUSED,
                           const json_t *boot G_GNUC_UNUSED)
{
}

static enum disposition name_job(void *module, const struct message *request)
{
    module_reply(module, request, message_new("control.reply", json_pack("{ss}", "job", "bench")));
    return MESSAGE_HANDLED;
}

static void *start_job(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    module_subscribe(module, "control.status", name_job);
    return module;
}

static void make_up_states(struct node_table *table)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (guint i = 0; i < table->nodes->len; i++) {
        node_record_step(table->nodes->pdata[i], EVENT_UP);
        node_record_step(table->nodes->pdata[i], EVENT_PROBES_PASSED);
        if (g_rand_int_range(random, 0, ONE_IN) == 0)
            node_record_harm(table->nodes->pdata[i], "made up",
                             (enum harm)g_rand_int_range(random, HARM_MODERATE, HARM_FAULTY + 1),
                             "made up");
    }
}

static int measure_status(struct report *report, int count, struct problem *problem)
{
    static const struct module_type job = {MODULE_ABI, "job", LEVEL_ROOT, start_job, NULL};
    g_auto(GStrv) names = g_new0(char *, (size_t)count + 1);
    struct tree_host *hosts = g_new0(struct tree_host, (size_t)count);
    g_autoptr(GStringChunk) racks = g_string_chunk_new(4096);
    for (int i = 0; i < count; i++) {
        g_autofree char *rack = g_strdup_printf("rack%d", i / 256);
        hosts[i].name = names[i] = g_strdup_printf("n%d", i);
        hosts[i].enclave = g_string_chunk_insert_const(racks, rack);
    }
    struct event_base *base = event_base_new();
    struct diagnosis_root_options advising = {.nodes = (const char *const *)names,
                                              .node_count = (size_t)count};
    struct tree_options growing = {.hosts = hosts,
                                   .host_count = (size_t)count,
                                   .launcher = LAUNCH_CUSTOM,
                                   .launch = launch_nothing,
                                   .address = "127.0.0.1",
                                   .launch_timeout = 3600};
    struct diagnosis_root *diagnosis = diagnosis_root_open(base, &advising, problem);
    struct tree *tree = diagnosis ? tree_start(base, &growing, problem) : NULL;
    int status = tree && tree_add_module(tree, &job, NULL, problem)
                     ? diagnosis_root_attach(diagnosis, tree, problem)
                     : -1;
    if (status == 0) {
        make_up_states(diagnosis_root_node_table(diagnosis));
        struct table *table = report_table(report, "status", columns, "On %d nodes", count);
        table_note(table, "The root is real; the nodes' states are made up, and no daemon runs.");
        static const char *const commands[] = {"status", "status --state degraded",
                                               "status --enclave rack0"};
        for (size_t i = 0; i < G_N_ELEMENTS(commands) && status == 0; i++)
            status = time_command(table, base, commands[i], problem);
    }
    tree_stop(tree);
    diagnosis_root_close(diagnosis);
    event_base_free(base);
    g_free(hosts);
    return status;
}

static int fill_history(const char *path, int count, struct problem *problem)
{
    static const char *const classes[] = {"hw.memory.corrected", "hw.pcie.corrected", "hw.disk.io",
                                          "net.link.down", "rank.killed"};
    struct history *history = history_open(path, true, problem);
    int status = history ? history_begin(history, problem) : -1;
    double now = (double)time(NULL);
    for (int i = 0; i < count && status == 0; i++) {
        const char *class = i ? classes[(size_t)i % G_N_ELEMENTS(classes)] : "hw.gpu.xid";
        g_autoptr(Verdict) verdict = verdict_new("made.up", class, "", "");
        g_ptr_array_add(verdict->nodes, g_strdup_printf("n%d", i % 1000));
        verdict->time = now - (count - i) * 10.0;
        verdict->job = g_strdup("bench");
        verdict->action = g_strdup("note");
        status = history_add(history, verdict, problem) < 0 ? -1 : 0;
        if (i % 10000 == 0)
            progress_show(i, count, "filling a history");
    }
    if (status == 0)
        status = history_commit(history, problem);
    history_close(history);
    return status;
}

static int measure_history(struct report *report, const char *path, int count,
                           struct problem *problem)
{
    static const char *const commands[] = {"faults",
                                           "faults --node n17",
                                           "faults --class hw.memory --since 1d",
                                           "faults --until 100d",
                                           "faults --class hw.gpu",
                                           "faults --job other",
                                           "faults --job bench --class hw.gpu",
                                           "faults --job bench --class hw",
                                           "faults --node n17 --class hw.gpu",
                                           "explain 1"};
    int status = fill_history(path, count, problem);
    struct table *table = report_table(report, "history", columns, "On %d stored verdicts", count);
    table_note(table, "Only the oldest is of class hw.gpu, and none is of the other job.");
    for (size_t i = 0; i < G_N_ELEMENTS(commands) && status == 0; i++)
        status = time_command(table, NULL, commands[i], problem);
    return status;
}

int bench_status(char **argv, struct report *report, struct problem *problem)
{
    int nodes = 80000, faults = HISTORY_VERDICTS;
    const GOptionEntry entries[] = {
        {"nodes", 0, 0, G_OPTION_ARG_INT, &nodes, "Nodes that the root knows (80000)", "N"},
        {"faults", 0, 0, G_OPTION_ARG_INT, &faults, "Verdicts in the history (1000000)", "N"},
        {0},
    };
    if (options_parse(argv, "Times ftctl on a large machine.", entries, report, problem) < 0 ||
        options_check_range("--nodes", nodes, 1, 1e6, problem) < 0 ||
        options_check_range("--faults", faults, 1, HISTORY_VERDICTS, problem) < 0)
        return EX_USAGE;
    g_autofree char *directory = scratch_directory(problem);
    if (!directory)
        return EX_UNAVAILABLE;
    g_autofree char *history = g_build_filename(directory, "history", NULL);
    g_setenv("FTCKPT_RUN_DIR", directory, TRUE);
    g_setenv("FTCKPT_HISTORY", history, TRUE);
    signal(SIGPIPE, SIG_IGN);
    bool measured = measure_status(report, nodes, problem) == 0 &&
                    measure_history(report, history, faults, problem) == 0;
    remove_tree(directory);
    return measured ? 0 : EX_UNAVAILABLE;
}
