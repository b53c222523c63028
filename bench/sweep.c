#include "bench/sweep.h"

#include "codes/code.h"

struct axes {
    struct number_list ranks, sizes, groups, schemes;
    int parity;
    double warm_up;
};

static void add_schemes(struct sweep *sweep, const struct axes *axes, int ranks, size_t bytes)
{
    for (int s = 0; s < axes->schemes.count; s++) {
        enum scheme scheme = (enum scheme)axes->schemes.values[s];
        int groups = scheme_has_groups(scheme) ? axes->groups.count : 1;
        for (int g = 0; g < groups; g++) {
            struct experiment experiment = experiment_standard(&sweep->site, scheme);
            experiment.ranks = ranks;
            experiment.protection.group_size = (int)MIN(axes->groups.values[g], MAX(ranks, 2));
            experiment.protection.parity = axes->parity;
            experiment.workload.bytes = bytes - bytes % sizeof(uint64_t);
            experiment.workload.repeat = sweep->repeat;
            experiment.workload.warm_up_ms = (int)(axes->warm_up * 1e3);
            if (protection_possible(experiment.protection) &&
                ranks > protection_tolerance(experiment.protection))
                g_array_append_val(sweep->experiments, experiment);
        }
    }
}

int sweep_parse(struct sweep *sweep, char **argv, const char *summary, const GOptionEntry *entries,
                struct report *report, struct problem *problem)
{
    g_autofree char *ranks = NULL, *sizes = NULL, *groups = NULL, *schemes = NULL;
    g_autofree char *scheme_help = g_strdup_printf("Schemes (%s)", sweep->default_schemes);
    g_autofree char *repeat_help = g_strdup_printf("Samples for each median (%d)", sweep->repeat);
    struct axes axes = {.parity = 2, .warm_up = 1};
    const GOptionEntry shared[] = {
        {"ranks", 'n', 0, G_OPTION_ARG_STRING, &ranks, "Workers (8)", "N,..."},
        {"size", 's', 0, G_OPTION_ARG_STRING, &sizes, "State of each (64M)", "BYTES,..."},
        {"scheme", 0, 0, G_OPTION_ARG_STRING, &schemes, scheme_help, "S,..."},
        {"group-size", 'g', 0, G_OPTION_ARG_STRING, &groups, "Members per group (8)", "G,..."},
        {"parity", 0, 0, G_OPTION_ARG_INT, &axes.parity, "Parities under rs (2)", "M"},
        {"repeat", 'r', 0, G_OPTION_ARG_INT, &sweep->repeat, repeat_help, "N"},
        {"warm-up", 0, 0, G_OPTION_ARG_DOUBLE, &axes.warm_up,
         "Computing before the first checkpoint (1)", "SECONDS"},
        {"plot", 0, 0, G_OPTION_ARG_FILENAME, &sweep->plot_path, "Also draw the results",
         "FILE.svg"},
        {0},
    };
    g_autofree GOptionEntry *all = options_join(shared, entries);
    if (site_parse_options(&sweep->site, argv, summary, all, report, problem) < 0 ||
        options_read_list("--ranks", given_or(ranks, "8"), 1, RANKS_MAX, &axes.ranks, problem) <
            0 ||
        options_read_list("--size", given_or(sizes, "64M"), 1024, INT64_C(1) << 40, &axes.sizes,
                          problem) < 0 ||
        options_read_list("--group-size", given_or(groups, "8"), 2, CODE_MAX_COLUMNS, &axes.groups,
                          problem) < 0 ||
        schemes_read(given_or(schemes, sweep->default_schemes), &axes.schemes, problem) < 0 ||
        options_check_range("--parity", axes.parity, 1, CODE_MAX_COLUMNS - 1, problem) < 0 ||
        options_check_range("--repeat", sweep->repeat, 1, WORKLOAD_MAX_REPEAT, problem) < 0 ||
        options_check_range("--warm-up", axes.warm_up, 0, 3600, problem) < 0)
        return -1;

    sweep->experiments = g_array_new(FALSE, FALSE, sizeof(struct experiment));
    for (int r = 0; r < axes.ranks.count; r++)
        for (int s = 0; s < axes.sizes.count; s++)
            add_schemes(sweep, &axes, (int)axes.ranks.values[r], (size_t)axes.sizes.values[s]);
    if (sweep->experiments->len == 0)
        return problem_set(problem, "a scheme needs more ranks, and more members in a group, than "
                                    "the losses that it survives");
    return 0;
}

void sweep_clear(struct sweep *sweep)
{
    site_clear(&sweep->site);
    g_free(sweep->plot_path);
    if (sweep->experiments)
        g_array_unref(sweep->experiments);
}

json_t *sweep_row(struct table *table, const struct experiment *experiment)
{
    struct protection protection = experiment->protection;
    g_autofree char *size = format_bytes(experiment->workload.bytes);
    return table_row(
        table, "{s:s, s:i, s:s, s:I, s:o*}", "scheme", scheme_name(protection.scheme), "ranks",
        experiment->ranks, "size", size, "bytes", (json_int_t)experiment->workload.bytes, "group",
        scheme_has_groups(protection.scheme) ? json_integer(protection.group_size) : NULL);
}
