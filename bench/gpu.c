/* ftbench gpu: how long a checkpoint of state on a GPU stops the job, beside a pinned copy of it.
 */
#include "bench/commands.h"
#include "bench/job.h"
#include "common/settings.h"

static const struct column columns[] = {
    {"mode", "mode", 0},
    {"checkpoint_ms", "ms", 2},
    {"committed_ms", "committed", 2},
    {"copy_ms", "copy", 2},
    {"times_copy", "x copy", 2},
    {"first_ms", "first", 1},
    {0},
};

static const char *const names[] = {"plain", "async", "async-full", NULL};

enum {
    PLAIN,
    ASYNC,
    ASYNC_FULL
};

static int measure(struct table *table, const struct site *site, int ranks, int64_t mode,
                   struct workload load, struct problem *problem)
{
    g_autoptr(job_t) job = job_create(site, ranks, false);
    if (mode != PLAIN)
        job_set(job, "FTCKPT_ASYNC=1");
    load.flags = mode == ASYNC_FULL ? WORKLOAD_GPU_FULL : 0;
    if (job_run_worker(job, "gpu", &load, problem) < 0)
        return -1;
    json_t *row = table_row(table, "{s:s}", "mode", names[mode]);
    row_set(row, "checkpoint_ms", job_median(job, "checkpoint") * 1e3);
    row_set(row, "committed_ms", job_median(job, "checkpoint_committed") * 1e3);
    row_set(row, "copy_ms", job_median(job, "copy") * 1e3);
    row_set(row, "times_copy", job_median_ratio(job, "checkpoint", "copy"));
    row_set(row, "first_ms", job_median(job, "first") * 1e3);
    return 0;
}

int bench_gpu(char **argv, struct report *report, struct problem *problem)
{
    auto_site site = {0};
    struct workload load = {.repeat = 9, .changed_percent = 100, .warm_up_ms = 1000};
    int ranks = 1;
    g_autofree char *size_text = NULL, *mode_text = NULL;
    const GOptionEntry entries[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, &ranks, "Workers (1)", "N"},
        {"size", 's', 0, G_OPTION_ARG_STRING, &size_text, "State of each (1G)", "BYTES"},
        {"mode", 0, 0, G_OPTION_ARG_STRING, &mode_text, "plain, async or async-full (plain,async)",
         "MODE,..."},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, &load.repeat, "Samples for each median (9)", "N"},
        {0},
    };
    int64_t size;
    struct number_list modes;
    if (site_parse_options(&site, argv,
                           "Times checkpoints of state on a GPU, beside a pinned copy.", entries,
                           report, problem) < 0 ||
        options_check_range("--ranks", ranks, 1, RANKS_MAX, problem) < 0 ||
        options_read_number("--size", given_or(size_text, "1G"), 8, INT64_C(1) << 40, &size,
                            problem) < 0 ||
        options_read_choices("--mode", given_or(mode_text, "plain,async"), names, &modes, problem) <
            0 ||
        options_check_range("--repeat", load.repeat, 1, WORKLOAD_MAX_REPEAT, problem) < 0)
        return EX_USAGE;
    load.bytes = (size_t)size / 8 * 8;

    g_autofree char *bytes = format_bytes(load.bytes);
    struct table *table =
        report_table(report, "gpu", columns,
                     "Time that a checkpoint stops the job, at %d x %s on GPUs", ranks, bytes);
    table_note(
        table,
        "The copy is one from the device to pinned memory, timed in turns with the checkpoints.");
    for (int i = 0; i < modes.count; i++) {
        progress_show(i, modes.count, "%s", names[modes.values[i]]);
        if (measure(table, &site, ranks, modes.values[i], load, problem) < 0)
            return EX_UNAVAILABLE;
    }
    return 0;
}
