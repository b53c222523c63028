#include "bench/measure.h"

#include "bench/samples.h"

#include <math.h>
#include <unistd.h>

enum {
    CHECKPOINTS_BEFORE_FAULT = 5
};

const char *const mode_names[] = {"plain", "async", "async-thread", "incremental", "lean", NULL};

static const struct {
    const char *variable;
    int flags;
} modes[] = {
    [MODE_ASYNC] = {"FTCKPT_ASYNC", 0},
    [MODE_ASYNC_THREAD] = {"FTCKPT_ASYNC", WORKLOAD_THREADS},
    [MODE_INCREMENTAL] = {"FTCKPT_INCREMENTAL", 0},
    [MODE_LEAN] = {"FTCKPT_LEAN", WORKLOAD_IN_STORE},
};

struct experiment experiment_standard(const struct site *site, enum scheme scheme)
{
    return (struct experiment){
        .site = site,
        .ranks = 8,
        .protection = {scheme, .group_size = 8, .parity = 2},
        .workload = {.bytes = 64 << 20,
                     .repeat = 9,
                     .changed_percent = 100,
                     .warm_up_ms = 1000,
                     .step_us = 100},
    };
}

struct job *experiment_job(const struct experiment *experiment)
{
    /* ftrun adds raid4's parity keepers itself. */
    int processes = experiment->ranks, group_size = experiment->protection.group_size;
    if (experiment->without_ftrun && experiment->protection.scheme == SCHEME_RAID4)
        processes += (experiment->ranks + group_size - 1) / group_size;
    struct job *job = job_create(experiment->site, processes, experiment->without_ftrun);
    job_set(job, "FTCKPT_SCHEME=%s", scheme_name(experiment->protection.scheme));
    job_set(job, "FTCKPT_GROUP_SIZE=%d", experiment->protection.group_size);
    job_set(job, "FTCKPT_PARITY=%d", experiment->protection.parity);
    if (modes[experiment->mode].variable)
        job_set(job, "%s=1", modes[experiment->mode].variable);
    if (experiment->without_ftrun)
        job_set(job, "FTCKPT_JOB=ftbench-%d-%08x", (int)getpid(), g_random_int());
    return job;
}

static void expect_memory(const struct experiment *experiment, int hosts,
                          struct checkpoint_result *result)
{
    struct protection actual = experiment->protection;
    int domains = hosts > 1 ? hosts : experiment->ranks;
    int width = MIN(actual.group_size, domains);
    int groups = (experiment->ranks + width - 1) / width; /* of nearly equal size */
    actual.group_size = result->group_size =
        MAX(experiment->ranks / groups, protection_tolerance(actual) + 1);
    int copies = experiment->mode == MODE_LEAN ? 1 : 2;
    result->expected_memory = copies + 2 * protection_redundancy(actual);
}

int measure_checkpoint(const struct experiment *experiment, struct checkpoint_result *result,
                       struct problem *problem)
{
    g_autoptr(job_t) job = experiment_job(experiment);
    struct workload workload = experiment->workload;
    workload.flags |= modes[experiment->mode].flags;
    if (job_run_worker(job, "checkpoint", &workload, problem) < 0)
        return -1;
    if (isnan(job_median(job, "hosts")))
        return problem_set(problem, "a job ended early; --verbose shows its messages");

    bool overlaps = experiment->mode == MODE_ASYNC || experiment->mode == MODE_ASYNC_THREAD;
    *result = (struct checkpoint_result){
        .seconds = job_median(job, "checkpoint"),
        .committed_seconds = overlaps ? job_median(job, "checkpoint_committed") : NAN,
        .first_seconds = job_median(job, "first"),
        .second_seconds = job_median(job, "second"),
        .floor_seconds = job_median(job, "floor"),
        .memcpy_seconds = job_median(job, "memcpy"),
        .allreduce_seconds = job_median(job, "allreduce"),
        .times_floor = job_median_ratio(job, "checkpoint", "floor"),
        .times_memcpy = job_median_ratio(job, "checkpoint", "memcpy"),
        .times_allreduce = job_median_ratio(job, "checkpoint", "allreduce"),
        .sent = job_median(job, "checkpoint_sent") / (double)workload.bytes,
        .memory = job_median(job, "added_bytes") / (double)workload.bytes,
    };
    expect_memory(experiment, (int)job_median(job, "hosts"), result);
    return 0;
}

/* From typing mpirun until every rank is past MPI_Init. */
static int time_bare_start(const struct experiment *experiment, double *seconds,
                           struct problem *problem)
{
    g_autoptr(job_t) job = job_create(experiment->site, experiment->ranks, true);
    if (job_run_worker(job, "start", &experiment->workload, problem) < 0)
        return -1;
    *seconds = job_seconds_to_output(job);
    return 0;
}

static int recover_once(const struct experiment *experiment, bool in_job, int losses,
                        struct recovery_result *sample, struct problem *problem)
{
    g_autoptr(GString) faults = g_string_new("");
    for (int i = 0; i < losses; i++)
        g_string_append_printf(faults, "%slose:rank=%d,step=%d", i ? ";" : "",
                               experiment->ranks - 1 - i, WORKLOAD_FAULT_STEP);
    g_autoptr(job_t) job = experiment_job(experiment);
    job_set(job, "FTCKPT_INJECT=%s", faults->str);
    job_set(job, "FTCKPT_SPARES=%d", in_job ? losses : 0);
    struct workload workload = experiment->workload;
    workload.repeat = CHECKPOINTS_BEFORE_FAULT;
    if (job_run_worker(job, "recover", &workload, problem) < 0)
        return -1;

    sample->seconds = job_median(job, "restored_time") - job_median(job, "fault_time");
    if (isnan(sample->seconds))
        return problem_set(problem, "a job ended early; --verbose shows its messages");
    sample->floor_seconds = job_median(job, "floor");
    sample->start_seconds = 0;
    if (!in_job && time_bare_start(experiment, &sample->start_seconds, problem) < 0)
        return -1;
    sample->times_floor = (sample->seconds - sample->start_seconds) / sample->floor_seconds;
    return 0;
}

int measure_recovery(const struct experiment *experiment, bool in_job, int losses,
                     struct recovery_result *result, struct problem *problem)
{
    size_t count = (size_t)experiment->workload.repeat;
    double seconds[WORKLOAD_MAX_REPEAT], floors[WORKLOAD_MAX_REPEAT];
    double starts[WORKLOAD_MAX_REPEAT], ratios[WORKLOAD_MAX_REPEAT];
    for (size_t i = 0; i < count; i++) {
        struct recovery_result sample;
        if (recover_once(experiment, in_job, losses, &sample, problem) < 0)
            return -1;
        seconds[i] = sample.seconds;
        floors[i] = sample.floor_seconds;
        starts[i] = sample.start_seconds;
        ratios[i] = sample.times_floor;
    }
    *result =
        (struct recovery_result){samples_median(seconds, count), samples_median(floors, count),
                                 samples_median(starts, count), samples_median(ratios, count)};
    return 0;
}

int measure_step(const struct experiment *experiment, struct comparison *step,
                 struct problem *problem)
{
    g_autoptr(job_t) job = experiment_job(experiment);
    if (job_run_worker(job, "step", &experiment->workload, problem) < 0)
        return -1;
    *step = (struct comparison){job_median(job, "without"), job_median(job, "with"),
                                job_median_ratio(job, "with", "without")};
    return 0;
}

/* Times from runs without and with something, in pairs. */
struct pairs {
    double times[2][WORKLOAD_MAX_REPEAT];
};

static struct comparison compare(struct pairs *pairs, size_t count)
{
    double ratios[WORKLOAD_MAX_REPEAT];
    for (size_t i = 0; i < count; i++)
        ratios[i] = pairs->times[1][i] / pairs->times[0][i];
    return (struct comparison){samples_median(pairs->times[0], count),
                               samples_median(pairs->times[1], count),
                               samples_median(ratios, count)};
}

int measure_supervision(const struct experiment *experiment, double seconds,
                        struct comparison *loop, struct comparison *whole, struct problem *problem)
{
    size_t count = (size_t)experiment->workload.repeat;
    struct pairs loops = {0}, wholes = {0};
    for (size_t i = 0; i < 2 * count; i++) {
        bool supervised = i % 2;
        g_autoptr(job_t) job = supervised ? experiment_job(experiment)
                                          : job_create(experiment->site, experiment->ranks, true);
        struct workload workload = experiment->workload;
        workload.repeat = (int)ceil(seconds * 1e6 / workload.step_us);
        workload.flags = supervised ? 0 : WORKLOAD_PLAIN;
        if (job_run_worker(job, "compute", &workload, problem) < 0)
            return -1;
        loops.times[supervised][i / 2] = job_median(job, "loop");
        wholes.times[supervised][i / 2] = job_seconds(job);
    }
    *loop = compare(&loops, count);
    *whole = compare(&wholes, count);
    return 0;
}
