/* ftbench plan-check: the model of ftbench plan beside a real job whose ranks die at random. */
#include "bench/commands.h"
#include "bench/measure.h"
#include "bench/plan/model.h"

#include <math.h>

enum {
    STEP_US = 20000,
    CALIBRATION_SAMPLES = 3
};

struct trial {
    struct experiment experiment;
    double length, mtbf, interval;
};

/* The model's costs come from other jobs, before the run that it predicts. */
static int calibrate(const struct trial *trial, struct timing *timing, struct problem *problem)
{
    struct checkpoint_result checkpoint;
    struct recovery_result recovery;
    progress_show(0, 2, "timing a checkpoint and a relaunch");
    if (measure_checkpoint(&trial->experiment, &checkpoint, problem) < 0 ||
        measure_recovery(&trial->experiment, false, 1, &recovery, problem) < 0)
        return -1;
    *timing = (struct timing){1 / trial->mtbf, checkpoint.seconds, recovery.seconds};
    return 0;
}

static void add_row(struct table *table, const char *source, double faults, double share)
{
    json_t *row = table_row(table, "{s:s}", "source", source);
    row_set(row, "faults", faults);
    row_set(row, "useful_percent", 100 * share);
}

static int compare(const struct trial *trial, struct timing timing, struct table *table,
                   struct problem *problem)
{
    int steps_between = (int)lround(trial->interval * 1e6 / STEP_US);
    double interval = steps_between * STEP_US / 1e6;
    struct workload workload = trial->experiment.workload;
    workload.step_us = STEP_US;
    workload.repeat = steps_between * (int)ceil(trial->length / interval);
    workload.rank_mtbf_ms = (int)(trial->mtbf * 1e3 * trial->experiment.ranks);
    double work = workload.repeat * (STEP_US / 1e6);
    double share = model_useful_share(timing, interval);

    progress_show(1, 2, "running through faults for about %.0f s", work / share);
    g_autoptr(job_t) job = experiment_job(&trial->experiment);
    job_set(job, "FTCKPT_INTERVAL=%dsteps", steps_between);
    job_set(job, "FTCKPT_MAX_RESTARTS=1000");
    if (job_run_worker(job, "endure", &workload, problem) < 0)
        return -1;
    double seconds = job_median(job, "ended") - job_least(job, "entered");
    double faults = (double)job_count(job, "entered") - 1;

    /* Ranks are killed only while they run, so recoveries do not count towards a rate. */
    double running = exp(-timing.fault_rate * timing.recovery);
    add_row(table, "model, at the given rate", work / share * running * timing.fault_rate, share);
    timing.fault_rate = fmax(faults, 1e-9) / fmax(seconds - faults * timing.recovery, work);
    add_row(table, "model, at the rate seen", faults, model_useful_share(timing, interval));
    add_row(table, "real run", faults, work / seconds);
    table_note(table,
               "The model was given a checkpoint of %.1f ms and a recovery of %.0f ms, as "
               "measured before.",
               timing.checkpoint * 1e3, timing.recovery * 1e3);
    table_note(table, "One run is a small sample: a longer --length brings the rows closer.");
    return 0;
}

int bench_plan_check(char **argv, struct report *report, struct problem *problem)
{
    static const struct column columns[] = {
        {"source", "source", 0}, {"faults", "faults", 0}, {"useful_percent", "% useful", 1}, {0}};
    auto_site site = {0};
    struct trial trial = {experiment_standard(&site, SCHEME_AUTO), 40, 2, 0.6};
    struct experiment *experiment = &trial.experiment;
    experiment->ranks = 4;
    experiment->workload.repeat = CALIBRATION_SAMPLES;
    experiment->workload.warm_up_ms = 0;
    g_autofree char *size_text = NULL;
    const GOptionEntry entries[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, &experiment->ranks, "Workers (4)", "N"},
        {"size", 's', 0, G_OPTION_ARG_STRING, &size_text, "State of each (8M)", "BYTES"},
        {"length", 0, 0, G_OPTION_ARG_DOUBLE, &trial.length, "Work of the job (40)", "SECONDS"},
        {"mtbf", 0, 0, G_OPTION_ARG_DOUBLE, &trial.mtbf, "Between its faults (2)", "SECONDS"},
        {"interval", 0, 0, G_OPTION_ARG_DOUBLE, &trial.interval, "Between checkpoints (0.6)",
         "SECONDS"},
        {0},
    };
    int64_t size;
    if (site_parse_options(&site, argv, "Checks the model of \"ftbench plan\" against a real job.",
                           entries, report, problem) < 0 ||
        options_check_range("--ranks", experiment->ranks, 2, 1000, problem) < 0 ||
        options_read_number("--size", given_or(size_text, "8M"), 1024, INT64_C(1) << 40, &size,
                            problem) < 0 ||
        options_check_range("--length", trial.length, 0.1, 86400, problem) < 0 ||
        options_check_range("--mtbf", trial.mtbf, 0.1, 2000, problem) < 0 ||
        options_check_range("--interval", trial.interval, STEP_US / 1e6, 2000, problem) < 0)
        return EX_USAGE;
    experiment->workload.bytes = (size_t)(size - size % 8);

    struct table *table =
        report_table(report, "plan_check", columns,
                     "%g s of work on %d ranks, a kill every %g s and a checkpoint every %g s",
                     trial.length, experiment->ranks, trial.mtbf, trial.interval);
    struct timing timing;
    if (calibrate(&trial, &timing, problem) < 0 || compare(&trial, timing, table, problem) < 0)
        return EX_UNAVAILABLE;
    return 0;
}
