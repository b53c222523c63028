/* ftbench recovery: from the loss of ranks and their stores until every rank has its data. */
#include "bench/commands.h"
#include "bench/plot.h"
#include "bench/sweep.h"

enum {
    IN_JOB,
    RELAUNCH
};

static const char *const ways[] = {"in-job", "relaunch", NULL};

#ifdef HAVE_ULFM
#define DEFAULT_WAYS "in-job,relaunch"
#else
#define DEFAULT_WAYS "relaunch"
#endif

static const struct column columns[] = {
    {"ranks", "ranks", 0},
    {"size", "size", 0},
    {"scheme", "scheme", 0},
    {"group", "group", 0},
    {"way", "way", 0},
    {"losses", "losses", 0},
    {"recovery_ms", "ms", 1},
    {"start_ms", "bare start", 1},
    {"floor_ms", "floor", 1},
    {"times_floor", "x floor", 2},
    {0},
};

static int add_row(struct table *table, const struct experiment *experiment, int way, int losses,
                   struct problem *problem)
{
    struct recovery_result result;
    if (measure_recovery(experiment, way == IN_JOB, losses, &result, problem) < 0)
        return -1;
    json_t *row = sweep_row(table, experiment);
    json_object_set_new(row, "way", json_string(ways[way]));
    json_object_set_new(row, "losses", json_integer(losses));
    row_set(row, "recovery_ms", result.seconds * 1e3);
    if (way == RELAUNCH)
        row_set(row, "start_ms", result.start_seconds * 1e3);
    row_set(row, "floor_ms", result.floor_seconds * 1e3);
    row_set(row, "times_floor", result.times_floor);
    return 0;
}

static int check_losses(const struct sweep *sweep, int losses, struct problem *problem)
{
    for (guint i = 0; i < sweep->experiments->len; i++) {
        struct protection protection =
            g_array_index(sweep->experiments, struct experiment, i).protection;
        if (losses > protection_tolerance(protection))
            return problem_set(problem, "%s survives the loss of %d in a group, and --losses is %d",
                               scheme_name(protection.scheme), protection_tolerance(protection),
                               losses);
    }
    return options_check_range("--losses", losses, 1, G_MAXINT, problem);
}

static const struct plot plot = {
    .value_key = "recovery_ms",
    .value_title = "ms until every rank has its data",
    .category =
        (const struct label_part[]){
            {"way", "", ""}, {"size", "", ""}, {"ranks", "", " ranks"}, {0}},
    .series = (const struct label_part[]){{"scheme", "", ""}, {"group", "over ", ""}, {0}},
};

int bench_recovery(char **argv, struct report *report, struct problem *problem)
{
    auto_sweep sweep = {.default_schemes = "partner,raid5,rdp", .repeat = 3};
    g_autofree char *way_text = NULL;
    int losses = 1;
    const GOptionEntry entries[] = {
        {"way", 0, 0, G_OPTION_ARG_STRING, &way_text, "How to recover (" DEFAULT_WAYS ")",
         "WAY,..."},
        {"losses", 0, 0, G_OPTION_ARG_INT, &losses, "Ranks lost at once (1)", "K"},
        {0},
    };
    struct number_list chosen;
    if (sweep_parse(&sweep, argv, "Kills ranks, drops their stores, and times the recovery.",
                    entries, report, problem) < 0 ||
        options_read_choices("--way", given_or(way_text, DEFAULT_WAYS), ways, &chosen, problem) <
            0 ||
        check_losses(&sweep, losses, problem) < 0)
        return EX_USAGE;

    struct table *table = report_table(
        report, "recovery", columns,
        "Time from a loss until every rank has its data (medians of %d jobs)", sweep.repeat);
    table_note(table, "Times are in ms. A relaunch's ratio leaves out the start of a bare mpirun.");
    int total = (int)sweep.experiments->len * chosen.count;
    for (int i = 0; i < total; i++) {
        const struct experiment *experiment =
            &g_array_index(sweep.experiments, struct experiment, i / chosen.count);
        int way = (int)chosen.values[i % chosen.count];
        progress_show(i, total, "%s, %s", scheme_name(experiment->protection.scheme), ways[way]);
        if (add_row(table, experiment, way, losses, problem) < 0)
            return EX_UNAVAILABLE;
    }
    return plot_write(sweep.plot_path, table, &plot, problem) < 0 ? EX_UNAVAILABLE : 0;
}
