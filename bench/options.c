#include "bench/options.h"

#include <string.h>

int options_parse(char **argv, const char *summary, const GOptionEntry *entries,
                  struct report *report, struct problem *problem)
{
    const GOptionEntry shared[] = {
        {"json", 0, 0, G_OPTION_ARG_NONE, report_json_flag(report), "Print JSON, not tables", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new(NULL);
    g_option_context_set_summary(context, summary);
    g_option_context_add_main_entries(context, entries, NULL);
    g_option_context_add_main_entries(context, shared, NULL);

    g_auto(GStrv) arguments = g_strdupv(argv);
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse_strv(context, &arguments, &error))
        return problem_set(problem, "%s; see --help", error->message);
    if (arguments[1])
        return problem_set(problem, "unexpected argument \"%s\"; see --help", arguments[1]);
    return 0;
}

GOptionEntry *options_join(const GOptionEntry *first, const GOptionEntry *second)
{
    GArray *all = g_array_new(TRUE, TRUE, sizeof *first);
    for (; first->long_name; first++)
        g_array_append_vals(all, first, 1);
    for (; second->long_name; second++)
        g_array_append_vals(all, second, 1);
    return (GOptionEntry *)g_array_free(all, FALSE);
}

int options_check_range(const char *option, double value, double least, double most,
                        struct problem *problem)
{
    if (value >= least && value <= most)
        return 0;
    return problem_set(problem, "%s must be from %.15g to %.15g, not %.15g", option, least, most,
                       value);
}

/* How many times a unit multiplies by 1024, or -1 if it is no unit. */
static int unit_power(const char *unit)
{
    if (!g_regex_match_simple("^([KMGT](i?B)?|B)?$", unit, G_REGEX_CASELESS, 0))
        return -1;
    const char *letters = "BKMGT";
    return *unit ? (int)(strchr(letters, g_ascii_toupper(*unit)) - letters) : 0;
}

int options_read_number(const char *option, const char *text, int64_t least, int64_t most,
                        int64_t *number, struct problem *problem)
{
    char *unit;
    double value = (double)g_ascii_strtoull(text, &unit, 10);
    int power = unit_power(unit + strspn(unit, " "));
    if (!g_ascii_isdigit(*text) || power < 0)
        return problem_set(problem, "%s takes a whole number, as in 8 or 64M, not \"%s\"", option,
                           text);
    value *= (double)(INT64_C(1) << (10 * power));
    if (options_check_range(option, value, (double)least, (double)most, problem) < 0)
        return -1;
    *number = (int64_t)value;
    return 0;
}

/* Counts the items into `list`, or returns NULL. */
static char **split_list(const char *option, const char *text, struct number_list *list,
                         struct problem *problem)
{
    char **items = g_strsplit(text, ",", -1);
    list->count = (int)g_strv_length(items);
    for (int i = 0; i < list->count; i++)
        g_strstrip(items[i]);
    if (list->count >= 1 && list->count <= OPTIONS_MAX_VALUES)
        return items;
    problem_describe(problem, "%s takes from 1 to %d values", option, OPTIONS_MAX_VALUES);
    g_strfreev(items);
    return NULL;
}

int options_read_list(const char *option, const char *text, int64_t least, int64_t most,
                      struct number_list *list, struct problem *problem)
{
    g_auto(GStrv) items = split_list(option, text, list, problem);
    for (int i = 0; items && i < list->count; i++)
        if (options_read_number(option, items[i], least, most, &list->values[i], problem) < 0)
            return -1;
    return items ? 0 : -1;
}

int options_read_choices(const char *option, const char *text, const char *const *choices,
                         struct number_list *list, struct problem *problem)
{
    g_auto(GStrv) items = split_list(option, text, list, problem);
    for (int i = 0; items && i < list->count; i++) {
        int choice = 0;
        while (choices[choice] && g_ascii_strcasecmp(choices[choice], items[i]) != 0)
            choice++;
        if (!choices[choice]) {
            g_autofree char *valid = g_strjoinv(", ", (char **)choices);
            return problem_set(problem, "%s has no \"%s\"; choose from %s", option, items[i],
                               valid);
        }
        list->values[i] = choice;
    }
    return items ? 0 : -1;
}

char *format_bytes(size_t bytes)
{
    static const char *const units[] = {"B", "KiB", "MiB", "GiB", "TiB"};
    size_t unit = 0;
    for (; bytes >= 1024 && bytes % 1024 == 0 && unit + 1 < G_N_ELEMENTS(units); unit++)
        bytes /= 1024;
    return g_strdup_printf("%zu %s", bytes, units[unit]);
}
