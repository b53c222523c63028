/* ftbench plan: what the model expects of each scheme and interval on a machine of any size. */
#include "bench/commands.h"
#include "bench/plan/trace.h"
#include "bench/plot.h"
#include "codes/code.h"

#include <math.h>

#define DAY 86400.0
#define YEAR (365.25 * DAY)

enum {
    MAX_NODES = 1000000
};

struct request {
    int64_t nodes, bytes, group_size, parity;
    int64_t copy_rate, network_rate; /* bytes per second on one node */
    double node_mtbf;                /* 0 with a trace */
    double checkpoint;               /* 0: from the rates */
    double restart, length;
    double durable; /* between copies; 0 if there are none */
    struct number_list schemes;
    GStrv intervals;
    struct trace trace;
    int64_t trace_nodes;
    char *plot_path;
};

static const struct column columns[] = {
    {"scheme", "scheme", 0},
    {"memory_gib", "GiB a node", 1},
    {"checkpoint_s", "checkpoint, s", 2},
    {"interval", "interval", 0},
    {"interval_s", "s", 0},
    {"loss_percent", "% chance of a loss", -3},
    {"useful_percent", "% useful", 2},
    {0},
};

/* A duration as ftrun takes it, or years. */
static int read_duration(const char *option, const char *text, double *seconds,
                         struct problem *problem)
{
    if (!text)
        return 0;
    char *unit;
    *seconds = g_ascii_strtod(text, &unit) * YEAR;
    if (g_ascii_strcasecmp(unit, "y") != 0 && !duration_parse(text, seconds))
        return problem_set(problem, "%s takes a time such as 30s, 5m, 2h, 1d or 5y, not \"%s\"",
                           option, text);
    if (!(*seconds >= 1e-3 && *seconds <= 1e4 * YEAR))
        return problem_set(problem, "%s must be from 1ms to 10000y, not %s", option, text);
    return 0;
}

/* One copy in memory, then what the exchange sends: data and parity, less what stays at home. */
static double checkpoint_seconds(const struct request *request, struct protection protection)
{
    if (request->checkpoint > 0)
        return request->checkpoint;
    double sent = protection.scheme == SCHEME_RAID4 ? 1 : protection_redundancy(protection);
    if (scheme_has_groups(protection.scheme) && protection.scheme != SCHEME_RAID4)
        sent = (1 + sent) * (protection.group_size - 1) / protection.group_size;
    double bytes = (double)request->bytes;
    return bytes / (double)request->copy_rate + bytes * sent / (double)request->network_rate;
}

static int trace_pool(const struct request *request)
{
    if (request->trace_nodes > 0)
        return (int)request->trace_nodes;
    return MAX(request->trace.nodes_stated, request->trace.nodes_seen);
}

/* Returns the array that `faults` points into. */
static GArray *find_faults(const struct request *request, double window,
                           struct fault_pattern *faults)
{
    GArray *bursts;
    if (request->node_mtbf > 0) {
        faults->pool = (int)request->nodes;
        struct burst single = {1, faults->pool / request->node_mtbf};
        bursts = g_array_append_val(g_array_new(FALSE, FALSE, sizeof single), single);
    } else {
        faults->pool = trace_pool(request);
        bursts = trace_bursts(&request->trace, window);
    }
    faults->bursts = (const struct burst *)bursts->data;
    faults->count = bursts->len;
    return bursts;
}

static void add_rows(struct table *table, const struct request *request,
                     struct protection protection)
{
    struct timing timing = {.checkpoint = checkpoint_seconds(request, protection)};
    timing.recovery = request->restart + timing.checkpoint;
    struct fault_pattern faults;
    GArray *bursts = find_faults(request, timing.recovery, &faults);
    timing.fault_rate = model_fault_rate(&faults, (int)request->nodes);
    double loss_rate = model_loss_rate(&faults, (int)request->nodes, protection, timing.recovery);
    g_array_unref(bursts);

    double group = protection.group_size;
    double workers = protection.scheme == SCHEME_RAID4 ? group / (group + 1) : 1;
    double memory = 2 * (1 + protection_redundancy(protection)) * (double)request->bytes;
    for (char **name = request->intervals; *name; name++) {
        double interval = fmin(model_best_interval(timing), request->length);
        if (g_ascii_strcasecmp(*name, "auto") != 0)
            read_duration("", *name, &interval, NULL);
        double share = model_useful_share(timing, interval);
        double run = request->length / share;
        double at_risk = request->durable > 0 ? fmin(request->durable, run) : run;

        json_t *row = table_row(table, "{s:s, s:s}", "scheme", scheme_name(protection.scheme),
                                "interval", *name);
        row_set(row, "memory_gib", memory / (1 << 30));
        row_set(row, "checkpoint_s", timing.checkpoint);
        row_set(row, "interval_s", interval);
        row_set(row, "job_mtbf_s", 1 / timing.fault_rate);
        row_set(row, "loss_percent", loss_rate > 0 ? -100 * expm1(-loss_rate * run) : 0);
        row_set(row, "useful_percent",
                100 * workers * share * model_share_after_losses(loss_rate, at_risk));
    }
}

static void describe_faults(struct table *table, const struct request *request)
{
    struct fault_pattern faults;
    g_autoptr(GArray) bursts = find_faults(request, request->restart, &faults);
    table_note(table, "A node fails every %.0f days, and the job is hit every %.3g hours.",
               1 / model_node_rate(&faults) / DAY,
               1 / model_fault_rate(&faults, (int)request->nodes) / 3600);
    const struct trace *trace = &request->trace;
    if (request->node_mtbf > 0) {
        table_note(table,
                   "Faults are taken as independent. Real ones come in bursts: try --trace.");
        return;
    }
    table_note(table, "The trace has %u faults in %.0f days on %d nodes, and up to %d at once.",
               trace->faults->len, trace_seconds(trace) / DAY, faults.pool,
               g_array_index(bursts, struct burst, bursts->len - 1).nodes);
    if (trace->skipped > 0)
        table_note(table, "Records left out because they name no node: %d.", trace->skipped);
    if (request->trace_nodes == 0 && trace->nodes_stated == 0)
        table_note(table, "Only nodes that failed were counted, which overstates the rate: give "
                          "--trace-nodes.");
}

static const struct plot plot = {
    .value_key = "useful_percent",
    .value_title = "useful share of machine time, %",
    .category = (const struct label_part[]){{"interval", "", ""}, {0}},
    .category_title = "checkpoint interval",
    .series = (const struct label_part[]){{"scheme", "", ""}, {0}},
};

static int predict(const struct request *request, struct report *report, struct problem *problem)
{
    g_autofree char *size = format_bytes((size_t)request->bytes);
    struct table *table = report_table(report, "plan", columns,
                                       "A model, not a measurement: %d nodes of %s, for %g h",
                                       (int)request->nodes, size, request->length / 3600);
    describe_faults(table, request);
    table_note(table,
               "A loss is more than the scheme can rebuild, in one run. It sends the job back "
               "to %s.",
               request->durable > 0 ? "its last durable copy" : "its start");
    for (int i = 0; i < request->schemes.count; i++) {
        struct protection protection = {(enum scheme)request->schemes.values[i], 0,
                                        (int)request->parity};
        int parity_ranks = protection.scheme == SCHEME_RAID4;
        protection.group_size = (int)MIN(request->group_size, request->nodes - parity_ranks);
        if (protection_possible(protection))
            add_rows(table, request, protection);
        else
            table_note(table, "%s needs a larger group.", scheme_name(protection.scheme));
    }
    if (json_array_size(table_rows(table)) == 0)
        return problem_set(problem, "these schemes need more nodes, or a larger --group-size");
    return plot_write(request->plot_path, table, &plot, problem);
}

/* The options as typed, in the order of their entries. */
enum {
    NODES,
    SIZE,
    NODE_MTBF,
    TRACE,
    TRACE_NODES,
    SYSTEM,
    SCHEMES,
    GROUP_SIZE,
    PARITY,
    INTERVALS,
    LENGTH,
    DURABLE,
    RESTART,
    CHECKPOINT,
    COPY_RATE,
    NETWORK_RATE,
    PLOT,
    TEXTS
};

static const struct {
    const char *name, *argument, *help, *fallback;
} options[TEXTS] = {
    {"nodes", "N", "Nodes of the job", NULL},
    {"size", "BYTES", "State of each node", NULL},
    {"node-mtbf", "T", "Mean time between one node's faults, as 5y", NULL},
    {"trace", "FILE", "Take the faults from a trace instead", NULL},
    {"trace-nodes", "N", "Nodes of the traced machine", NULL},
    {"system", "NAME", "The machine to take from a trace of several", NULL},
    {"scheme", "S,...", "Schemes (all)", SCHEME_NAMES},
    {"group-size", "G", "Members per group (8)", "8"},
    {"parity", "M", "Parities under rs (2)", "2"},
    {"interval", "T,...", "Intervals; auto is the best (auto,1m,10m,1h)", "auto,1m,10m,1h"},
    {"length", "T", "Computing that the job needs (24h)", "24h"},
    {"durable", "T", "Time between durable copies (none)", NULL},
    {"restart-time", "T", "Time to notice a fault and relaunch (30s)", "30s"},
    {"checkpoint-time", "T", "A measured time, in place of the next two", NULL},
    {"copy-rate", "BYTES", "What a node copies in a second (20G)", "20G"},
    {"network-rate", "BYTES", "What a node sends in a second (10G)", "10G"},
    {"plot", "FILE.svg", "Also draw the results", NULL},
};

static int read_numbers(struct request *request, char **texts, struct problem *problem)
{
    const struct {
        int option;
        int64_t least, most, *value;
    } counts[] = {
        {NODES, 1, MAX_NODES, &request->nodes},
        {SIZE, 1, INT64_C(1) << 50, &request->bytes},
        {TRACE_NODES, 1, MAX_NODES, &request->trace_nodes},
        {GROUP_SIZE, 2, CODE_MAX_COLUMNS, &request->group_size},
        {PARITY, 1, CODE_MAX_COLUMNS - 1, &request->parity},
        {COPY_RATE, 1 << 20, INT64_C(1) << 50, &request->copy_rate},
        {NETWORK_RATE, 1 << 20, INT64_C(1) << 50, &request->network_rate},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(counts); i++) {
        g_autofree char *name = g_strconcat("--", options[counts[i].option].name, NULL);
        const char *text = texts[counts[i].option];
        if (text && options_read_number(name, text, counts[i].least, counts[i].most,
                                        counts[i].value, problem) < 0)
            return -1;
    }
    return 0;
}

static int read_times(struct request *request, char **texts, struct problem *problem)
{
    if (read_duration("--node-mtbf", texts[NODE_MTBF], &request->node_mtbf, problem) < 0 ||
        read_duration("--length", texts[LENGTH], &request->length, problem) < 0 ||
        read_duration("--durable", texts[DURABLE], &request->durable, problem) < 0 ||
        read_duration("--restart-time", texts[RESTART], &request->restart, problem) < 0 ||
        read_duration("--checkpoint-time", texts[CHECKPOINT], &request->checkpoint, problem) < 0)
        return -1;
    request->intervals = g_strsplit(texts[INTERVALS], ",", -1);
    double seconds;
    for (char **name = request->intervals; *name; name++)
        if (g_ascii_strcasecmp(g_strstrip(*name), "auto") != 0 &&
            read_duration("--interval", *name, &seconds, problem) < 0)
            return -1;
    return *request->intervals ? 0 : problem_set(problem, "--interval needs a time, or auto");
}

static int read_request(struct request *request, char **texts, struct problem *problem)
{
    if (!texts[NODES] || !texts[SIZE] || !texts[NODE_MTBF] == !texts[TRACE])
        return problem_set(problem,
                           "give --nodes, --size, and either --node-mtbf or --trace, as in "
                           "--nodes 1000 --size 64G --node-mtbf 5y");
    if (!texts[TRACE] && (texts[TRACE_NODES] || texts[SYSTEM]))
        return problem_set(problem, "--trace-nodes and --system need --trace");
    request->plot_path = texts[PLOT];
    if (read_numbers(request, texts, problem) < 0 || read_times(request, texts, problem) < 0 ||
        schemes_read(texts[SCHEMES], &request->schemes, problem) < 0 ||
        (texts[TRACE] && trace_read(&request->trace, texts[TRACE], texts[SYSTEM], problem) < 0))
        return -1;
    if (trace_pool(request) < request->trace.nodes_seen)
        return problem_set(problem, "--trace-nodes is %d, but the trace names %d",
                           trace_pool(request), request->trace.nodes_seen);
    return 0;
}

int bench_plan(char **argv, struct report *report, struct problem *problem)
{
    char *texts[TEXTS] = {0};
    GOptionEntry entries[TEXTS + 1] = {0};
    for (int i = 0; i < TEXTS; i++)
        entries[i] = (GOptionEntry){options[i].name,       0,         0,
                                    G_OPTION_ARG_FILENAME, &texts[i], options[i].help,
                                    options[i].argument};
    int status = options_parse(argv,
                               "Models the memory, risk and useful time of each scheme and "
                               "interval. It starts no job.",
                               entries, report, problem);
    for (int i = 0; i < TEXTS; i++)
        texts[i] = texts[i] ? texts[i] : g_strdup(options[i].fallback);

    struct request request = {0};
    if (status == 0)
        status = read_request(&request, texts, problem);
    if (status == 0)
        status = predict(&request, report, problem);
    trace_clear(&request.trace);
    g_strfreev(request.intervals);
    for (int i = 0; i < TEXTS; i++)
        g_free(texts[i]);
    return status < 0 ? EX_USAGE : 0;
}
