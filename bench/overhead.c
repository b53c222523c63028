/* ftbench overhead: what ftckpt costs a job that has no fault and takes no checkpoint. */
#include "bench/commands.h"
#include "bench/measure.h"

enum {
    BLOCK_PAIRS_PER_REPEAT = 20
};

static const struct column columns[] = {
    {"what", "what", 0},        {"unit", "unit", 0},      {"without", "without", 3},
    {"with", "with ftckpt", 3}, {"percent", "% more", 2}, {0},
};

static void add_row(struct table *table, const char *what, const char *unit, double scale,
                    struct comparison comparison)
{
    json_t *row = table_row(table, "{s:s, s:s}", "what", what, "unit", unit);
    row_set(row, "without", comparison.without * scale);
    row_set(row, "with", comparison.with * scale);
    row_set(row, "percent", (comparison.ratio - 1) * 100);
}

static int measure_all(struct table *table, const struct experiment *experiment, double seconds,
                       struct problem *problem)
{
    struct comparison step, loop, whole;
    struct experiment blocks = *experiment;
    blocks.workload.repeat *= BLOCK_PAIRS_PER_REPEAT;
    progress_show(0, 2, "ftckpt_step");
    if (measure_step(&blocks, &step, problem) < 0)
        return -1;
    add_row(table, "one step", "us", 1e6, step);

    progress_show(1, 2, "ftrun and mpirun in turns");
    if (measure_supervision(experiment, seconds, &loop, &whole, problem) < 0)
        return -1;
    add_row(table, "main loop", "s", 1, loop);
    add_row(table, "whole job", "s", 1, whole);
    return 0;
}

int bench_overhead(char **argv, struct report *report, struct problem *problem)
{
    auto_site site = {0};
    struct experiment experiment = experiment_standard(&site, SCHEME_AUTO);
    struct workload *load = &experiment.workload;
    experiment.ranks = (int)MIN(g_get_num_processors(), 8);
    load->repeat = 3;
    double seconds = 5;
    g_autofree char *size_text = NULL;
    const GOptionEntry entries[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, &experiment.ranks, "Workers (the cores, up to 8)", "N"},
        {"size", 's', 0, G_OPTION_ARG_STRING, &size_text, "State of each (64M)", "BYTES"},
        {"step", 0, 0, G_OPTION_ARG_INT, &load->step_us, "Length of a step (100)", "MICROSECONDS"},
        {"length", 0, 0, G_OPTION_ARG_DOUBLE, &seconds, "Length of a job (5)", "SECONDS"},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, &load->repeat, "Pairs of jobs (3)", "N"},
        {0},
    };
    int64_t size;
    if (site_parse_options(&site, argv, "Times a job without faults, with ftckpt and without.",
                           entries, report, problem) < 0 ||
        options_check_range("--ranks", experiment.ranks, 1, RANKS_MAX, problem) < 0 ||
        options_read_number("--size", given_or(size_text, "64M"), 0, INT64_C(1) << 40, &size,
                            problem) < 0 ||
        options_check_range("--step", load->step_us, 10, 1e6, problem) < 0 ||
        options_check_range("--length", seconds, 0.01, 10000, problem) < 0 ||
        options_check_range("--repeat", load->repeat, 1, 100, problem) < 0)
        return EX_USAGE;
    load->bytes = (size_t)size;

    struct table *table =
        report_table(report, "overhead", columns, "Cost when no checkpoint is due, on %d ranks",
                     experiment.ranks);
    table_note(table,
               "One step: blocks of steps without and with ftckpt_step, in turns in one job.");
    table_note(table, "The others: plain mpirun without the library, and ftrun with it, in turns.");
    table_note(table, "The whole job includes the launch and the exit, which do not grow with it.");
    return measure_all(table, &experiment, seconds, problem) < 0 ? EX_UNAVAILABLE : 0;
}
