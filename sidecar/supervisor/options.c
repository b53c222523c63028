#include "sidecar/supervisor/options.h"

#include "diag/glib_additions.h"
#include "diag/text.h"
#include "sidecar/util/ini.h"
#include "sidecar/util/shipped.h"
#include "sidecar/util/subprocess.h"

#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#define FLAG_OFF_PREFIX "--no-"

/* What one source says. */
struct layer {
    GHashTable *texts; /* struct setting * -> GString * */
    struct options *options;
};

static bool is_repeatable(const struct setting *setting)
{
    return setting->type == SETTING_INJECTIONS || setting->type == SETTING_LINES;
}

static void free_text(void *text)
{
    g_string_free(text, TRUE);
}

static GHashTable *new_texts(void)
{
    return g_hash_table_new_full(NULL, NULL, NULL, free_text);
}

/* For g_free(). */
static char *complete(const struct setting *setting, const char *text)
{
    if (!*text || setting->type != SETTING_PATH)
        return g_strdup(text);
    return g_str_has_prefix(text, "~/") ? absolute_path(text + 2, g_get_home_dir())
                                        : absolute_path(text, NULL);
}

static int give(struct layer *layer, const struct setting *setting, const char *text,
                struct problem *problem)
{
    GString *whole = g_hash_table_lookup(layer->texts, setting);
    if (whole && g_str_equal(setting->name, "host"))
        g_string_append_c(whole, ',');
    else if (whole && is_repeatable(setting))
        g_string_append_c(whole, setting->type == SETTING_LINES ? '\n' : ';');
    else
        g_hash_table_insert(layer->texts, (void *)setting, whole = g_string_new(NULL));
    g_autofree char *completed = complete(setting, text);
    if (g_string_append(whole, completed)->len > TEXT_LINE_LIMIT)
        return problem_set(problem, "its values are over the limit of %d MiB",
                           TEXT_LINE_LIMIT >> 20);
    struct settings trial;
    return setting_apply(setting, whole->str, &trial, problem);
}

static void apply(struct options *options, GHashTable *texts)
{
    struct settings *settings = &options->settings;
    /* These two are ways of saying one thing. */
    if (g_hash_table_contains(texts, setting_find("host")) ||
        g_hash_table_contains(texts, setting_find("hostfile")))
        settings->host = settings->hostfile = NULL;
    for (const struct setting *setting = NULL; (setting = setting_next(setting, USED_BY_FTRUN));) {
        const GString *given = g_hash_table_lookup(texts, setting);
        if (given) {
            char *text = g_string_chunk_insert(options->strings, given->str);
            setting_apply(setting, text, settings, NULL);
            g_hash_table_insert(options->texts, (void *)setting, text);
        }
    }
}

int options_set(struct options *options, const char *name, const char *text,
                struct problem *problem)
{
    g_autoptr(GHashTable) texts = new_texts();
    if (give(&(struct layer){texts, options}, setting_find(name), text, problem) < 0)
        return -1;
    apply(options, texts);
    return 0;
}

static int read_config_setting(char *key, char *value, void *context, struct problem *problem)
{
    struct layer *layer = context;
    const struct setting *setting = setting_find(g_ascii_strcasecmp(key, "n") ? key : "workers");
    if (!setting)
        return problem_set(problem, "\"%s\" is not a setting; ftrun --help lists them", key);
    if (!is_repeatable(setting)) {
        if (g_hash_table_contains(layer->texts, setting))
            return problem_set(problem, "%s is set twice", setting->name);
        for (char *mark = strchr(value, ';'); mark; mark = strchr(mark + 1, ';'))
            if (g_ascii_isspace(mark[-1]))
                *mark = '\0';
    }
    if (*g_strstrip(value) && give(layer, setting, ini_unquote(value), problem) < 0)
        return problem_set(problem, "%s: %s", setting->name, problem->text);
    return 0;
}

static int read_environment(struct layer *layer, struct problem *problem)
{
    for (const struct setting *setting = NULL; (setting = setting_next(setting, USED_BY_FTRUN));) {
        char variable[SETTING_VARIABLE_SIZE];
        const char *text = g_getenv(setting_variable(setting, variable));
        if (text && *text && give(layer, setting, text, problem) < 0)
            return problem_set(problem, "%s: %s", variable, problem->text);
    }
    return 0;
}

static gboolean read_flag(const char *option, const char *value, void *layer, GError **error)
{
    bool off = g_str_has_prefix(option, FLAG_OFF_PREFIX);
    const char *name = option + (off ? strlen(FLAG_OFF_PREFIX) : 2);
    const struct setting *setting = setting_find(g_str_equal(option, "-n") ? "workers" : name);
    struct problem problem;
    if (give(layer, setting, value ? value : off ? "no" : "yes", &problem) == 0)
        return TRUE;
    g_set_error(error, G_OPTION_ERROR, G_OPTION_ERROR_BAD_VALUE, "%s: %s", option, problem.text);
    return FALSE;
}

static void add_setting(GOptionGroup *group, const struct setting *setting, GStringChunk *strings)
{
    g_autofree char *help =
        setting->fallback ? g_strdup_printf("%s (default %s)", setting->help, setting->fallback)
                          : g_strdup(setting->help);
    g_autofree char *negation = g_strconcat("no-", setting->name, NULL);
    bool is_flag = setting->type == SETTING_FLAG;
    const GOptionEntry entries[] = {
        {setting->name, g_str_equal(setting->name, "workers") ? 'n' : 0,
         is_flag ? G_OPTION_FLAG_NO_ARG : G_OPTION_FLAG_FILENAME, G_OPTION_ARG_CALLBACK, read_flag,
         g_string_chunk_insert(strings, help), setting->argument},
        {is_flag ? g_string_chunk_insert(strings, negation) : NULL, 0,
         G_OPTION_FLAG_NO_ARG | G_OPTION_FLAG_HIDDEN, G_OPTION_ARG_CALLBACK, read_flag, "", NULL},
        {0},
    };
    g_option_group_add_entries(group, entries);
}

static int read_flags(struct layer *layer, GPtrArray *words, char **config, struct problem *problem)
{
    gboolean version = FALSE;
    const GOptionEntry entries[] = {
        {"config", 0, 0, G_OPTION_ARG_FILENAME, config, "Read settings from an INI file", "FILE"},
        {"version", 0, 0, G_OPTION_ARG_NONE, &version, "Print the version", NULL},
        {0},
    };
    g_autoptr(GOptionContext) context = g_option_context_new("-n N [--] PROGRAM [ARGUMENT...]");
    g_option_context_set_summary(context, "Runs an MPI program, and carries it through faults.");
    g_option_context_set_description(
        context,
        "Each option is also FTCKPT_<NAME> in the environment and a key of --config.\n"
        "mpirun's options, such as --mca, -x and --bind-to, pass through. See ftrun(1).\n\n"
        "Example:\n  ftrun -n 8 --spares 2 --inject lose:rank=2,step=120 ./solver\n");
    GOptionGroup *group = g_option_group_new("ftrun", "", "", layer, NULL);
    for (const struct setting *setting = NULL; (setting = setting_next(setting, USED_BY_FTRUN));)
        add_setting(group, setting, layer->options->strings);
    g_option_group_add_entries(group, entries);
    g_option_context_set_main_group(context, group);

    int count = (int)words->len;
    char **vector = (char **)words->pdata;
    g_autoptr(GError) error = NULL;
    if (!g_option_context_parse(context, &count, &vector, &error))
        return problem_set(problem, "%s", error->message);
    if (version)
        puts("ftrun (ftckpt) " PACKAGE_VERSION);
    return version;
}

/* How many values follow one of our options; -1 if it is not ours. */
static int count_values(const char *word)
{
    static const char *const bare[] = {"-h", "-?", "--help", "--version"};
    if (text_choice(word, bare, G_N_ELEMENTS(bare)) >= 0)
        return 0;
    if (g_str_equal(word, "-n"))
        return 1;
    if (!g_str_has_prefix(word, "--"))
        return -1;
    size_t start = g_str_has_prefix(word, FLAG_OFF_PREFIX) ? strlen(FLAG_OFF_PREFIX) : 2;
    g_autofree char *name = g_strndup(word + start, strcspn(word + start, "="));
    const struct setting *setting = setting_find(name);
    if (!setting && !g_str_equal(name, "config"))
        return -1;
    return !strchr(word, '=') && (!setting || setting->type != SETTING_FLAG);
}

static char *spell_our_way(const char *word, GStringChunk *strings)
{
    bool attached = word[1] == 'n' && g_ascii_isdigit(word[2]);
    g_autofree char *name = g_strndup(word, attached ? 2 : strcspn(word, "="));
    const char *ours = programs_spell(name), *rest = word + strlen(name);
    g_autofree char *whole = g_strconcat(*rest && g_str_equal(ours, "-n") ? "--workers" : ours,
                                         attached ? "=" : "", rest, NULL);
    return g_string_chunk_insert(strings, whole);
}

/* Hydra has a --launcher too, which is how it reaches the hosts. */
static bool is_hydras_launcher(char **word)
{
    const char *value = g_str_equal(*word, "--launcher")         ? word[1]
                        : g_str_has_prefix(*word, "--launcher=") ? strchr(*word, '=') + 1
                                                                 : NULL;
    return value && name_is_among(value, "ssh rsh fork slurm ll lsf sge pbs manual persist");
}

/* Returns the word of the new argv at which to go on. */
static char **expand_programs(struct options *options, char **word, struct problem *problem)
{
    g_autoptr(GPtrArray) words = words_new();
    for (char **before = options->argv; before < word; before++)
        words_add(words, *before);
    if (!word[1] || word[2] || options->expanded) {
        problem_describe(problem, "%s needs a file, and takes the place of the program", *word);
        return NULL;
    }
    if (programs_read_file(word[1], words, problem) < 0)
        return NULL;
    ptrdiff_t done = word - options->argv;
    options->argv = options->expanded = words_end(words);
    return options->argv + done;
}

/* Deals the words out to us, mpirun and the program. */
static int split(struct options *options, GPtrArray *ours, struct problem *problem)
{
    char **word = options->argv;
    g_ptr_array_add(ours, *word++);
    while (*word && (*word)[0] == '-' && !g_str_equal(*word, "--")) {
        if (name_is_among(*word, "-app -configfile --configfile")) {
            if (!(word = expand_programs(options, word, problem)))
                return -1;
            continue;
        }
        char *option = spell_our_way(*word, options->strings);
        int values = is_hydras_launcher(word) ? -1 : count_values(option);
        if (values < 0) {
            int taken = mpirun_args_take(&options->mpirun_args, word, problem);
            if (taken < 0)
                return -1;
            word += taken;
            continue;
        }
        g_ptr_array_add(ours, option);
        if (*++word && values)
            g_ptr_array_add(ours, *word++);
    }
    options->command = word + (*word && g_str_equal(*word, "--"));
    return 0;
}

/* A path, or else NAME.conf among the user's profiles, the site's and the shipped ones. */
static int read_profile(struct options *options, GHashTable *texts, struct problem *problem)
{
    const char *app = options->settings.app;
    g_autofree char *own = g_build_filename(g_get_user_config_dir(), "ftckpt", "apps", NULL);
    g_autofree char *shipped = shipped_path("apps"), *lower = g_ascii_strdown(app, -1);
    const char *const places[] = {own, "/etc/ftckpt/apps", shipped};
    g_autofree char *path =
        strchr(app, '/') || g_str_has_suffix(app, ".conf") ? absolute_path(app, NULL) : NULL;
    for (size_t i = 0; !path && i < 2 * G_N_ELEMENTS(places); i++) {
        path = g_strdup_printf("%s/%s.conf", places[i / 2], i % 2 ? lower : app);
        if (!g_file_test(path, G_FILE_TEST_EXISTS))
            g_clear_pointer(&path, g_free);
    }
    if (!path)
        return problem_set(problem, "--app: there is no %s.conf in %s, %s or %s", app, own,
                           places[1], shipped);
    options->profile = g_string_chunk_insert(options->strings, path);
    return ini_read(path,
                    (struct ini_reader){NULL, read_config_setting, &(struct layer){texts, options}},
                    problem);
}

char *options_find_script(const struct options *options, const char *name)
{
    g_autofree char *directory = g_path_get_dirname(options->profile ?: ".");
    g_autofree char *beside = absolute_path(name, options->profile ? directory : NULL);
    return g_file_test(beside, G_FILE_TEST_EXISTS) ? g_steal_pointer(&beside) : g_strdup(name);
}

static int read_script(struct options *options, GHashTable *texts, struct problem *problem)
{
    g_autoptr(GPtrArray) words = words_new();
    g_ptr_array_add(words, options_find_script(options, options->settings.settings_from));
    words_append(words, (const char *const *)options->command);
    g_auto(GStrv) command = words_end(words);
    g_autofree char *output = NULL, *errors = NULL;
    int status = subprocess_run(
        (struct subprocess_order){.command = command, .timeout = options->settings.launch_timeout},
        &output, &errors, problem);
    if (status == SUBPROCESS_NOT_RUN)
        return -1;
    if (status != 0)
        return *errors ? problem_set(problem, "%s", g_strchomp(errors))
                       : problem_set(problem, "--settings-from: %s has failed", command[0]);
    int fd = memfd_create("settings", MFD_CLOEXEC);
    g_autofree char *path = g_strdup_printf("/proc/self/fd/%d", fd);
    struct ini_reader reader = {NULL, read_config_setting, &(struct layer){texts, options}};
    int result = dprintf(fd, "%s", output) < 0 ? problem_set(problem, "%m")
                                               : ini_read(path, reader, problem);
    close(fd);
    return result < 0 ? problem_set(problem, "--settings-from: %s", problem->text) : 0;
}

int options_parse(struct options *options, char **argv, struct problem *problem)
{
    *options = (struct options){
        .argv = argv, .texts = g_hash_table_new(NULL, NULL), .strings = g_string_chunk_new(1024)};
    mpirun_args_init(&options->mpirun_args);
    g_autoptr(GPtrArray) ours = g_ptr_array_new();
    g_autoptr(GHashTable) flags = new_texts();
    g_autoptr(GHashTable) environment = new_texts();
    g_autoptr(GHashTable) file = new_texts();
    g_autofree char *named_config = NULL;
    if (split(options, ours, problem) < 0)
        return -1;
    int result = read_flags(&(struct layer){flags, options}, ours, &named_config, problem);
    if (result != 0)
        return result;

    const char *config = named_config ? named_config : g_getenv("FTCKPT_CONFIG");
    struct ini_reader reader = {NULL, read_config_setting, &(struct layer){file, options}};
    if (read_environment(&(struct layer){environment, options}, problem) < 0 ||
        (config && *config && ini_read(config, reader, problem) < 0))
        return -1;
    settings_defaults(&options->settings);
    g_autoptr(GHashTable) profile = new_texts();
    GHashTable *const layers[] = {profile, file, environment, flags};
    for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
        apply(options, layers[i]);
    if (options->settings.app && read_profile(options, profile, problem) < 0)
        return -1;
    for (size_t i = 0; options->profile && i < G_N_ELEMENTS(layers); i++)
        apply(options, layers[i]);
    if (options->settings.settings_from && options->command[0]) {
        if (read_script(options, profile, problem) < 0)
            return -1;
        for (size_t i = 0; i < G_N_ELEMENTS(layers); i++)
            apply(options, layers[i]);
    }

    if (options->settings.verify_ignore && !options->settings.verify)
        return problem_set(problem, "--verify-ignore needs --verify");
    if (!options->command[0])
        return problem_set(problem, "no program was given: ftrun [options] -n N [--] PROGRAM");
    return 0;
}

void options_clear(struct options *options)
{
    mpirun_args_clear(&options->mpirun_args);
    g_strfreev(options->expanded);
    g_hash_table_unref(options->texts);
    g_string_chunk_free(options->strings);
}
