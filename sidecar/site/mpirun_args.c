#include "sidecar/site/mpirun_args.h"

#include "common/settings.h"

#define VERBATIM "mpirun-option"

enum meaning {
    PLAIN,
    PARAMETER,
    BINDING,
    MAPPING,
    MAP_BY,
    PER_HOST,
    OVERSUBSCRIBE,
};

/* Of Open MPI and MPICH, with one dash or two. The number of values tells where the program is. */
static const struct option {
    const char *name;
    int values;
    enum meaning meaning;
} known[] = {
    /* clang-format off */
    {"mca", 2, PARAMETER}, {"gmca", 2, PARAMETER}, {"omca", 2, PARAMETER},
    {"gomca", 2, PARAMETER}, {"prtemca", 2, PARAMETER},
    {"pmixmca", 2, PLAIN}, {"gpmixmca", 2, PLAIN}, {"genv", 2, PLAIN}, {"env", 2, PLAIN},
    {"bind-to", 1, BINDING}, {"cpu-set", 1, BINDING}, {"cpu-list", 1, BINDING},
    {"map-by", 1, MAP_BY}, {"rank-by", 1, MAPPING}, {"rankfile", 1, MAPPING}, {"rf", 1, MAPPING},
    {"npersocket", 1, MAPPING}, {"cpus-per-proc", 1, MAPPING}, {"cpus-per-rank", 1, MAPPING},
    {"N", 1, PER_HOST}, {"npernode", 1, PER_HOST}, {"ppn", 1, PER_HOST},
    {"oversubscribe", 0, OVERSUBSCRIBE},
    {"x", 1, PLAIN}, {"tune", 1, PLAIN}, {"prefix", 1, PLAIN}, {"path", 1, PLAIN},
    {"wd", 1, PLAIN}, {"wdir", 1, PLAIN}, {"stdin", 1, PLAIN}, {"output", 1, PLAIN},
    {"output-filename", 1, PLAIN}, {"output-directory", 1, PLAIN}, {"display", 1, PLAIN},
    {"runtime-options", 1, PLAIN}, {"launch-agent", 1, PLAIN}, {"tmpdir", 1, PLAIN},
    {"stream-buffering", 1, PLAIN}, {"genvlist", 1, PLAIN}, {"envlist", 1, PLAIN},
    {"iface", 1, PLAIN}, {"launcher", 1, PLAIN}, {"launcher-exec", 1, PLAIN},
    {"membind", 1, PLAIN}, {"outfile-pattern", 1, PLAIN}, {"errfile-pattern", 1, PLAIN},
    {"allow-run-as-root", 0, PLAIN}, {"tag-output", 0, PLAIN}, {"timestamp-output", 0, PLAIN},
    {"merge-stderr-to-stdout", 0, PLAIN}, {"report-bindings", 0, PLAIN},
    {"display-map", 0, PLAIN}, {"display-allocation", 0, PLAIN}, {"use-hwthread-cpus", 0, PLAIN},
    {"noprefix", 0, PLAIN}, {"v", 0, PLAIN}, {"verbose", 0, PLAIN}, {"l", 0, PLAIN},
    {"prepend-rank", 0, PLAIN}, {"genvall", 0, PLAIN}, {"envall", 0, PLAIN},
    {VERBATIM, 1, PLAIN},
    /* clang-format on */
};

static const struct option *find(const char *name)
{
    for (size_t i = 0; i < G_N_ELEMENTS(known); i++)
        if (g_str_equal(known[i].name, name))
            return &known[i];
    return NULL;
}

static bool read_count(const char *text, int *count)
{
    gint64 number;
    if (!g_ascii_string_to_signed(text, 10, 1, RANKS_MAX, &number, NULL))
        return false;
    *count = (int)number;
    return true;
}

/* True if ftrun's own placement does all that this value of --map-by asks. */
static bool read_map_by(struct mapping *mapping, const char *map_by)
{
    g_autofree char *lower = g_ascii_strdown(map_by, -1);
    g_auto(GStrv) parts = g_strsplit(lower, ":", 0);
    unsigned count = g_strv_length(parts);
    if (count > 1 && g_str_equal(parts[count - 1], "oversubscribe")) {
        mapping->oversubscribe = true;
        count--;
    }
    if (count >= 3 && g_str_equal(parts[0], "ppr") && g_str_equal(parts[2], "node"))
        return read_count(parts[1], &mapping->per_host) && count == 3;
    mapping->cyclic = count > 0 && g_str_equal(parts[0], "node");
    return count == 1 && (mapping->cyclic || !*parts[0] || g_str_equal(parts[0], "slot"));
}

/* Returns whether mpirun needs to see it. */
static bool understand(struct mpirun_args *args, enum meaning meaning, const char *const *values)
{
    switch (meaning) {
    case PARAMETER:
        if (g_str_equal(values[0], "plm_ssh_agent") || g_str_equal(values[0], "plm_rsh_agent"))
            args->agent = values[1];
        return true;
    case BINDING:
        args->binds_ranks = true;
        return true;
    case MAP_BY:
        if (read_map_by(&args->mapping, values[0]))
            return false;
        args->maps_ranks = true;
        return true;
    case MAPPING:
        args->maps_ranks = true;
        return true;
    case PER_HOST:
        return !read_count(values[0], &args->mapping.per_host);
    case OVERSUBSCRIBE:
        args->mapping.oversubscribe = true;
        return false;
    default:
        return true;
    }
}

int mpirun_args_take(struct mpirun_args *args, char **words, struct problem *problem)
{
    const char *joined = strchr(words[0], '=');
    g_autofree char *spelled = g_strndup(words[0], strcspn(words[0], "="));
    const struct option *option = find(spelled + (spelled[1] == '-' ? 2 : 1));
    if (!option || (joined && option->values != 1))
        return problem_set(problem, "%s is not an option of ftrun or mpirun; see ftrun --help",
                           words[0]);

    const char *values[2] = {joined ? joined + 1 : "", ""};
    for (int i = 0; !joined && i < option->values; i++)
        if (!(values[i] = words[1 + i]))
            return problem_set(problem, "%s needs %s", spelled,
                               option->values == 1 ? "a value" : "a name and a value");
    if (understand(args, option->meaning, values)) {
        if (!g_str_equal(option->name, VERBATIM))
            g_ptr_array_add(args->words, g_strdup(spelled));
        for (int i = 0; i < option->values; i++)
            g_ptr_array_add(args->words, g_strdup(values[i]));
    }
    return joined ? 1 : 1 + option->values;
}

const char *mpirun_args_value(const struct mpirun_args *args, const char *name)
{
    for (unsigned i = 0; i < args->words->len; i++) {
        const char *word = g_ptr_array_index(args->words, i), *option = word + strspn(word, "-");
        const char *rest = option + strlen(name);
        if (option == word || !g_str_has_prefix(option, name))
            continue;
        if (*rest == '=')
            return rest + 1;
        if (!*rest && i + 1 < args->words->len)
            return g_ptr_array_index(args->words, i + 1);
    }
    return NULL;
}
