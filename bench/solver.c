/* ftbench solver: the conjugate gradient example under each scheme, with and without faults. */
#include "bench/commands.h"
#include "bench/measure.h"
#include "bench/plot.h"
#include "sidecar/util/shipped.h"

#include <stdio.h>
#include <string.h>

enum {
    MAX_FAULTS = 2,
    MAX_REPEAT = 100,
    CHECKPOINTS = 10,
};

struct solve {
    struct experiment experiment;
    int grid;
    gboolean relaunch;
    /* From the run without checkpoints. */
    char *result;
    int iterations;
    double seconds;
};

static const struct column columns[] = {
    {"scheme", "scheme", 0},         {"faults", "faults", 0},
    {"seconds", "seconds", 2},       {"times_plain", "x no checkpoints", 2},
    {"identical", "same result", 0}, {0},
};

/* Faults fall midway between checkpoints, on rank 0 and then on the last rank. */
static void plan_faults(const struct solve *solve, struct job *job, int faults)
{
    int interval = MAX(solve->iterations / CHECKPOINTS, 1);
    g_autoptr(GString) specs = g_string_new("");
    for (int i = 0; i < faults; i++)
        g_string_append_printf(specs, "lose:rank=%d,step=%d;", i * (solve->experiment.ranks - 1),
                               MIN((3 + 4 * i) * interval + interval / 2, solve->iterations - 1));
    job_set(job, "FTCKPT_INTERVAL=%dsteps", interval);
    job_set(job, "FTCKPT_INJECT=%s", specs->str);
    job_set(job, "FTCKPT_SPARES=%d", solve->relaunch ? 0 : MAX_FAULTS);
}

/* Returns the solver's line of result, for g_free, or NULL. */
static char *run_once(const struct solve *solve, const struct experiment *experiment, int faults,
                      double *seconds, struct problem *problem)
{
    g_autoptr(job_t) job = experiment_job(experiment);
    if (solve->result)
        plan_faults(solve, job, faults);
    g_autofree char *program = sibling_program("ftckpt-cg");
    g_autofree char *size = g_strdup_printf("--size=%d", solve->grid);
    if (job_run(job, (const char *[]){program, size, NULL}, problem) < 0)
        return NULL;
    *seconds = job_seconds(job);
    const char *line = g_strrstr(job_output(job), "result: ");
    if (line)
        return g_strndup(line, strcspn(line, "\n"));
    problem_describe(problem, "the solver printed no result; --verbose shows its messages");
    return NULL;
}

/* The median time. The result is the last, or the first that differs from the known one. */
static char *run_repeatedly(const struct solve *solve, enum scheme scheme, int faults,
                            double *median, struct problem *problem)
{
    struct experiment experiment = solve->experiment;
    experiment.protection.scheme = scheme;
    double seconds[MAX_REPEAT];
    char *result = NULL;
    size_t count = 0;
    do {
        g_free(result);
        result = run_once(solve, &experiment, faults, &seconds[count++], problem);
    } while (result && (int)count < experiment.workload.repeat &&
             strcmp(result, given_or(solve->result, result)) == 0);
    if (result)
        *median = samples_median(seconds, count);
    return result;
}

static int add_row(struct table *table, const struct solve *solve, enum scheme scheme, int faults,
                   struct problem *problem)
{
    double seconds;
    g_autofree char *result = run_repeatedly(solve, scheme, faults, &seconds, problem);
    if (!result)
        return -1;
    bool identical = strcmp(result, solve->result) == 0;
    table_row(table, "{s:s, s:i, s:f, s:f, s:b}", "scheme", scheme_name(scheme), "faults", faults,
              "seconds", seconds, "times_plain", seconds / solve->seconds, "identical", identical);
    if (!identical)
        return problem_set(problem,
                           "the solver gave \"%s\" under %s, and \"%s\" without checkpoints",
                           result, scheme_name(scheme), solve->result);
    return 0;
}

static int measure_all(struct solve *solve, const struct number_list *schemes,
                       const char *plot_path, struct report *report, struct problem *problem)
{
    int rows = schemes->count * (MAX_FAULTS + 1);
    progress_show(0, rows + 1, "without checkpoints");
    solve->result = run_repeatedly(solve, SCHEME_LOCAL, 0, &solve->seconds, problem);
    if (!solve->result)
        return -1;
    solve->iterations = (int)g_ascii_strtoll(solve->result + strlen("result: "), NULL, 10);

    struct table *table = report_table(
        report, "solver", columns,
        "Conjugate gradients on a grid of %d cubed, %d ranks, recovery %s", solve->grid,
        solve->experiment.ranks, solve->relaunch ? "by relaunch" : "in the job");
    table_note(table, "Without checkpoints: %.2f s for %d iterations, launch included.",
               solve->seconds, solve->iterations);
    table_note(table,
               "The others take about %d checkpoints. A fault kills a rank and drops its store.",
               CHECKPOINTS);
    for (int i = 0; i < rows; i++) {
        enum scheme scheme = (enum scheme)schemes->values[i / (MAX_FAULTS + 1)];
        int faults = i % (MAX_FAULTS + 1);
        progress_show(i + 1, rows + 1, "%s, faults: %d", scheme_name(scheme), faults);
        if (add_row(table, solve, scheme, faults, problem) < 0)
            return -1;
    }
    const struct plot plot = {
        .value_key = "seconds",
        .value_title = "seconds to the solution",
        .category = (const struct label_part[]){{"faults", "", ""}, {0}},
        .category_title = "faults",
        .series = (const struct label_part[]){{"scheme", "", ""}, {0}},
        .mark_title = "no checkpoints",
        .mark = solve->seconds,
    };
    return plot_write(plot_path, table, &plot, problem);
}

int bench_solver(char **argv, struct report *report, struct problem *problem)
{
    auto_site site = {0};
    struct solve solve = {.experiment = experiment_standard(&site, SCHEME_LOCAL), .grid = 112};
    int *ranks = &solve.experiment.ranks, *repeat = &solve.experiment.workload.repeat;
    *repeat = 1;
#ifndef HAVE_ULFM
    solve.relaunch = TRUE;
#endif
    g_autofree char *scheme_text = NULL, *plot_path = NULL;
    const GOptionEntry entries[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_INT, ranks, "Workers (8)", "N"},
        {"grid", 0, 0, G_OPTION_ARG_INT, &solve.grid, "Points along each edge (112)", "N"},
        {"scheme", 0, 0, G_OPTION_ARG_STRING, &scheme_text, "Schemes (raid4,raid5,rdp,xcode)",
         "S,..."},
        {"relaunch", 0, 0, G_OPTION_ARG_NONE, &solve.relaunch, "Recover without spares", NULL},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, repeat, "Runs for each median (1)", "N"},
        {"plot", 0, 0, G_OPTION_ARG_FILENAME, &plot_path, "Also draw the results", "FILE.svg"},
        {0},
    };
    struct number_list schemes;
    if (site_parse_options(&site, argv, "Times a real solver with no, one and two faults.", entries,
                           report, problem) < 0 ||
        options_check_range("--ranks", *ranks, 2, RANKS_MAX, problem) < 0 ||
        options_check_range("--grid", solve.grid, 8, 1000, problem) < 0 ||
        options_check_range("--repeat", *repeat, 1, MAX_REPEAT, problem) < 0 ||
        schemes_read(given_or(scheme_text, "raid4,raid5,rdp,xcode"), &schemes, problem) < 0)
        return EX_USAGE;
    int status = measure_all(&solve, &schemes, plot_path, report, problem);
    g_free(solve.result);
    return status < 0 ? EX_UNAVAILABLE : 0;
}
