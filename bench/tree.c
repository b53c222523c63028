#include "bench/tree.h"

#include "common/clock.h"
#include "sidecar/overlay/root/plan.h"

#include <signal.h>

enum {
    MAX_REPEAT = 1000
};

static const double PATIENCE = 60, PAUSE = 0.002;

struct trial {
    int nodes, repeat;
    unsigned fanout;
    double seconds;
};

/* Negative if it did not reach every node. */
static double time_command(struct bench_root *root, int nodes)
{
    struct arrivals *arrivals = simulator_arrivals(root->simulator);
    arrivals->count = 0;
    arrivals->latest_ns = 0;
    double began = clock_now();
    if (module_send(root->module, ADDRESS_ALL, message_new("bench.command", NULL)) < 0)
        return -1;
    while (arrivals->latest_ns == 0 && clock_now() < began + PATIENCE)
        bench_root_run(root, PAUSE);
    return arrivals->count == nodes ? (double)arrivals->latest_ns * 1e-9 - began : -1;
}

static double time_fault(struct bench_root *root, int node)
{
    g_autofree char *name = g_strdup_printf("n%d", node);
    root->fault_delay = -1;
    if (module_send(root->module, tree_node_path(root->tree, name),
                    message_new("bench.break", NULL)) < 0)
        return -1;
    for (double end = clock_now() + PATIENCE; root->fault_delay < 0 && clock_now() < end;)
        bench_root_run(root, PAUSE);
    return root->fault_delay;
}

static int64_t count_frames(struct bench_root *root)
{
    root->frames = -1;
    if (module_send(root->module, ADDRESS_ROOT, message_new("tree.status", NULL)) < 0)
        return -1;
    while (root->frames < 0)
        bench_root_run(root, PAUSE);
    return root->frames;
}

static int measure(struct bench_root *root, const struct trial *trial, json_t *row,
                   struct problem *problem)
{
    /* The links of the start-up come up, and then those that are not needed close. */
    time_command(root, trial->nodes);
    bench_root_run(root, MIN(trial->seconds * 2, TREE_DEFAULT_NODE_TIMEOUT * 1.5));
    int64_t before = count_frames(root);
    bench_root_run(root, trial->seconds);
    int64_t after = count_frames(root);
    if (before < 0 || after < 0)
        return problem_set(problem, "the root's queue is full");
    double rate = (double)(after - before) / trial->seconds;

    double commands[MAX_REPEAT], faults[MAX_REPEAT];
    size_t count = (size_t)trial->repeat;
    for (int round = 0; round < trial->repeat; round++) {
        commands[round] = time_command(root, trial->nodes);
        bench_root_run(root, MAX(2 * commands[round], 0)); /* for the acknowledgements */
        faults[round] = time_fault(root, (int)((int64_t)trial->nodes * round / trial->repeat));
        if (commands[round] < 0 || faults[round] < 0)
            return problem_set(problem, "a message did not arrive once within %g s", PATIENCE);
    }
    json_object_update_new(row,
                           json_pack("{s:f, s:f, s:f, s:f, s:f, s:i}", "command_ms",
                                     samples_median(commands, count) * 1e3, "command_worst_ms",
                                     samples_quantile(commands, count, 1) * 1e3, "fault_ms",
                                     samples_median(faults, count) * 1e3, "fault_worst_ms",
                                     samples_quantile(faults, count, 1) * 1e3, "root_messages_s",
                                     rate, "false_verdicts", root->verdicts));
    return 0;
}

static int add_row(struct table *table, const struct trial *trial, struct problem *problem)
{
    struct bench_root root = {.simulator = simulator_new(trial->nodes, problem)};
    double began = clock_now();
    int result =
        root.simulator ? bench_root_start(&root, trial->nodes, trial->fanout, problem) : -1;
    if (result == 0)
        result = measure(&root, trial,
                         table_row(table, "{s:i, s:i, s:f}", "nodes", trial->nodes, "fanout",
                                   (int)trial->fanout, "start_s", clock_now() - began),
                         problem);
    if (result == 0 && root.verdicts)
        table_note(table, "The first false verdict: %s", root.first_verdict.text);
    bench_root_stop(&root);
    return result;
}

static int simulate(struct report *report, const struct number_list *sizes, struct trial trial,
                    struct problem *problem)
{
    static const struct column columns[] = {
        {"nodes", "nodes", 0},
        {"fanout", "fan-out", 0},
        {"start_s", "start s", 1},
        {"command_ms", "command ms", 1},
        {"command_worst_ms", "worst", 1},
        {"fault_ms", "fault ms", 2},
        {"fault_worst_ms", "worst", 2},
        {"root_messages_s", "root msg/s", 1},
        {"false_verdicts", "false verdicts", 0},
        {0},
    };
    struct table *table =
        report_table(report, "tree", columns, "Simulated nodes on loopback sockets (medians of %d)",
                     trial.repeat);
    table_note(table,
               "A command goes from the root to every node, a fault from one node to the root.");
    table_note(table, "The root's messages are those that it receives while the tree is idle.");
    int64_t largest = 0;
    for (int index = 0; index < sizes->count; index++)
        largest = MAX(largest, sizes->values[index]);
    trial.fanout = trial.fanout ? trial.fanout : plan_choose_fanout((size_t)largest);
    for (int index = 0; index < sizes->count; index++) {
        trial.nodes = (int)sizes->values[index];
        progress_show(index, sizes->count, "%d nodes", trial.nodes);
        if (add_row(table, &trial, problem) < 0)
            return -1;
    }
    return 0;
}

int bench_tree(char **argv, struct report *report, struct problem *problem)
{
    g_autofree char *node_text = NULL;
    int fanout = 0, repeat = 15;
    double seconds = 10, saturate = 0;
    gboolean idle_only = FALSE;
    const GOptionEntry entries[] = {
        {"nodes", 'n', 0, G_OPTION_ARG_STRING, &node_text, "Simulated nodes (225,3000)", "N,..."},
        {"fanout", 0, 0, G_OPTION_ARG_INT, &fanout, "Fan-out (as for the largest tree)", "F"},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, &repeat, "Commands and faults timed (15)", "N"},
        {"seconds", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "Length of each idle period (10)", "S"},
        {"idle", 0, 0, G_OPTION_ARG_NONE, &idle_only, "Measure only the idle cost", NULL},
        {"saturate", 0, 0, G_OPTION_ARG_DOUBLE, &saturate,
         "Only count false verdicts, for this long, with every core busy", "S"},
        {0},
    };
    struct number_list sizes;
    if (options_parse(argv, "Times the management tree, and what it costs when idle.", entries,
                      report, problem) < 0 ||
        options_check_range("--fanout", fanout ? fanout : 2, 2, 1024, problem) < 0 ||
        options_check_range("--repeat", repeat, 1, MAX_REPEAT, problem) < 0 ||
        options_check_range("--seconds", seconds, 0.1, 3600, problem) < 0 ||
        options_check_range("--saturate", saturate, 0, 86400, problem) < 0 ||
        options_read_list("--nodes", node_text ? node_text : "225,3000", 1, 100000, &sizes,
                          problem) < 0)
        return EX_USAGE;

    signal(SIGPIPE, SIG_IGN);
    if (saturate > 0)
        return bench_tree_saturated(report, saturate, problem) < 0 ? EX_UNAVAILABLE : 0;
    struct trial trial = {.repeat = repeat, .fanout = (unsigned)fanout, .seconds = seconds};
    if (!idle_only && simulate(report, &sizes, trial, problem) < 0)
        return EX_UNAVAILABLE;
    return bench_tree_idle(report, seconds, problem) < 0 ? EX_UNAVAILABLE : 0;
}
