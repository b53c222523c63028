/* The options that describe the program, and its command for each launch. */
#include "common/signals.h"
#include "diag/glib_additions.h"
#include "sidecar/supervisor/restart/restart.h"
#include "sidecar/supervisor/restart/state.h"
#include "sidecar/util/json.h"

#define FILE_WORD "{file}"
#define ARGS_WORD "{args}"

static bool uses_memory(const struct options *options)
{
    const struct settings *settings = &options->settings;
    const char *const texts[] = {settings->restart_files, settings->resume_args,
                                 settings->progress_file, settings->halt_command};
    bool uses = false;
    for (size_t i = 0; i < G_N_ELEMENTS(texts); i++)
        uses |= texts[i] && strstr(texts[i], MEMORY_WORD);
    for (char **word = options->command + 1; *word; word++)
        uses |= strstr(*word, MEMORY_WORD) != NULL;
    return uses;
}

bool restart_has_files(const struct options *options)
{
    return options->settings.restart_files || uses_memory(options);
}

static char *replace(const char *text, const char *word, const char *value)
{
    GString *result = g_string_new(text);
    if (value)
        string_replace(result, word, value);
    return g_string_free(result, FALSE);
}

/* With {memory}, all patterns count from there. */
static int read_patterns(struct program *program, const char *list, struct problem *problem)
{
    g_auto(GStrv) lines = g_strsplit(list ?: "*", "\n", -1);
    g_autoptr(GPtrArray) patterns = words_new();
    for (char **line = lines; *line; line++) {
        const char *mark = **line == '!' ? "!" : "", *glob = *line + strlen(mark);
        g_autofree char *home =
            g_str_has_prefix(glob, "~/") ? g_strconcat(g_get_home_dir(), glob + 1, NULL) : NULL;
        if (g_str_has_prefix(glob, MEMORY_WORD))
            glob += strlen(MEMORY_WORD) + strspn(glob + strlen(MEMORY_WORD), "/");
        else if (program->memory && (*glob == '/' || home))
            return problem_set(problem,
                               "--restart-files %s lies outside " MEMORY_WORD
                               ", and one set cannot be in both places",
                               glob);
        while (g_str_has_prefix(glob, "./"))
            glob += 2;
        char *pattern = g_strconcat(mark, home ?: *glob ? glob : "*", NULL);
        for (size_t length = strlen(pattern); length > 1 && pattern[length - 1] == '/';)
            pattern[--length] = '\0';
        g_ptr_array_add(patterns, pattern);
    }
    if (program->progress_file && g_str_has_prefix(program->progress_file, program->base))
        g_ptr_array_add(patterns,
                        g_strconcat("!", program->progress_file + strlen(program->base) + 1, NULL));
    program->patterns = words_end(patterns);
    return 0;
}

static int read_signal(struct program *program, const char *text, struct problem *problem)
{
    g_autofree char *copy = g_strstrip(g_strdup(text));
    const char *name = copy + (g_ascii_strncasecmp(copy, "SIG", 3) ? 0 : 3);
    guint64 number = 0;
    g_ascii_string_to_unsigned(name, 10, 1, NSIG - 1, &number, NULL);
    for (int each = 1; each < NSIG; each++)
        if (signal_name(each) && g_ascii_strcasecmp(name, signal_name(each)) == 0)
            number = (guint64)each;
    if (!number || number == SIGKILL || number == SIGSTOP)
        return problem_set(
            problem,
            "--halt-signal: \"%s\" is not a signal that a program can catch, such as TERM or USR1",
            text);
    program->halt_signal = (int)number;
    return 0;
}

static int read_statuses(struct program *program, const char *text, struct problem *problem)
{
    g_auto(GStrv) items = g_strsplit_set(text, ", \t", -1);
    for (char **item = items; *item; item++) {
        g_auto(GStrv) ends = g_strsplit(*item, "-", 2);
        guint64 first, last;
        program->retries_any |= g_ascii_strcasecmp(*item, "any") == 0;
        if (!**item || g_ascii_strcasecmp(*item, "any") == 0)
            continue;
        if (!g_ascii_string_to_unsigned(ends[0], 10, 1, 255, &first, NULL) ||
            !g_ascii_string_to_unsigned(ends[1] ?: ends[0], 10, first, 255, &last, NULL))
            return problem_set(
                problem,
                "--retry-on-exit: \"%s\" is not a status from 1 to 255, a range of them, or any",
                *item);
        while (first <= last)
            program->retried[first++] = true;
    }
    return 0;
}

int program_read(struct program *program, struct job *job, struct problem *problem)
{
    const struct settings *settings = job->settings;
    program->directory = g_strdup(job->record.claim.directory);
    if (uses_memory(job->options))
        program->memory = g_build_filename(settings->store, job->name, MEMORY_DIRECTORY, NULL);
    program->base = program->memory ?: program->directory;
    program->copies = settings->durable
                          ? g_build_filename(settings->durable, job->name, "restart-files", NULL)
                          : g_build_filename(program->directory, ".ftckpt", job->name, NULL);
    if (settings->progress_file) {
        g_autofree char *path = replace(settings->progress_file, MEMORY_WORD, program->memory);
        program->progress_file = absolute_path(path, program->directory);
    }
    if (settings->halt_command)
        program->halt_text = stop_files_read_command(settings->halt_command, program->directory);
    program->is_told_file = settings->edit_args || strstr(settings->resume_args ?: "", FILE_WORD);
    g_autoptr(GError) error = NULL;
    if (settings->resume_args &&
        !g_shell_parse_argv(settings->resume_args, NULL, &program->resume_args, &error))
        return problem_set(problem, "--resume-args: %s", error->message);
    if ((restart_has_files(job->options) &&
         read_patterns(program, settings->restart_files, problem) < 0) ||
        (settings->halt_signal && read_signal(program, settings->halt_signal, problem) < 0))
        return -1;
    return settings->retry_on_exit ? read_statuses(program, settings->retry_on_exit, problem) : 0;
}

void program_clear(struct program *program)
{
    g_free(program->directory);
    g_free(program->memory);
    g_free(program->copies);
    g_free(program->progress_file);
    g_free(program->halt_text);
    g_strfreev(program->patterns);
    g_strfreev(program->resume_args);
}

/* With our environment, in the program's directory. */
static struct message *compose_run(const struct restart *restart, const char *host,
                                   char *const *command, const char *file)
{
    const struct job *job = restart->job;
    g_autoptr(GPtrArray) words = words_new();
    words_add(words, "/bin/sh", "-c", "cd \"$0\" && exec \"$@\"", restart->program.directory);
    words_append(words, (const char *const *)command);
    g_auto(GStrv) variables =
        g_environ_setenv(g_get_environ(), "FTCKPT_RESTART_FILE", file ?: "", TRUE);
    variables =
        g_environ_setenv(variables, "FTCKPT_RESUME_ARGS", job->settings->resume_args ?: "", TRUE);
    variables =
        g_environ_setenv(variables, "FTCKPT_MEMORY_DIR", restart->program.memory ?: "", TRUE);
    g_autofree char *work = g_build_filename(restart->program.copies, WORK_DIRECTORY, NULL);
    variables = g_environ_setenv(variables, "FTCKPT_WORK_DIR", work, TRUE);
    g_autofree char *attempt =
        g_strdup_printf("%d", job->record.launches - (job->launch.mpirun != NULL));
    variables = g_environ_setenv(variables, "FTCKPT_ATTEMPT", attempt, TRUE);
    json_auto_t *line = json_from_paths((char **)words->pdata, words->len);
    json_auto_t *environment = json_from_paths(variables, g_strv_length(variables));
    return restart_run_encode(&(struct restart_run){host, job->launch.number, line, environment,
                                                    job->settings->launch_timeout, 0});
}

void program_run_halt_command(const struct restart *restart)
{
    const struct job *job = restart->job;
    const char *memory = restart->program.memory;
    /* The shell must not see a job's name as anything but text. */
    bool is_plain =
        !memory || !memory[strspn(memory, G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "/._-")];
    g_autofree char *line = replace(job->settings->halt_command, MEMORY_WORD,
                                    is_plain ? memory : "\"$FTCKPT_MEMORY_DIR\"");
    const char *host = strstr(job->settings->halt_command, MEMORY_WORD)
                           ? NULL
                           : job->launch.processes[0].host->name;
    nodes_broadcast(job, compose_run(restart, host, (char *[]){"/bin/sh", "-c", line, NULL}, NULL));
}

enum disposition program_take_answer(void *state, const struct message *message)
{
    struct restart *restart = state;
    struct node_answer answer;
    if (gather_accept(&restart->scan.gather, message, &answer))
        restart->ran = json_incref(message->body);
    return MESSAGE_HANDLED;
}

/* On the host of rank 0, which sees the set even in {memory}. Returns 1 if that host is lost. */
static int edit_arguments(struct restart *restart, GPtrArray *words, const char *file,
                          struct problem *problem)
{
    struct job *job = restart->job;
    struct gather *gather = &restart->scan.gather;
    const struct host *host = hosts_at(&job->hosts, job->placement.host_of[0]);
    g_ptr_array_insert(words, 0, options_find_script(job->options, job->settings->edit_args));
    g_auto(GStrv) command = words_end(words);
    gather_start(gather, (char *[]){host->name, NULL},
                 compose_run(restart, host->name, command, file));
    while (!gather_is_over(gather, job->settings->launch_timeout + job->settings->node_timeout) &&
           !host->dead && !job->hurried)
        job_wait(job, job->tick);
    gather_end(gather);
    json_auto_t *answer = g_steal_pointer(&restart->ran);
    struct restart_ran ran;
    if (!restart_ran_from_json(answer, &ran))
        return host->dead ? 1 : problem_set(problem, "--edit-args: %s does not answer", host->name);
    gsize size;
    g_autofree char *output = (char *)g_base64_decode(ran.output, &size);
    if (ran.failed && *ran.errors)
        return problem_set(problem, "%s", ran.errors);
    if (ran.failed || (size && output[size - 1]))
        return problem_set(problem, "--edit-args: %s %s", command[0],
                           ran.failed ? "has failed" : "must end each argument with a NUL byte");
    if (*ran.errors)
        restart_tell(restart, "%s", ran.errors);
    g_ptr_array_set_size(words, 0);
    words_add(words, command[1]);
    for (const char *word = output; word < output + size; word += strlen(word) + 1)
        words_add(words, word);
    return 0;
}

static void add_first_arguments(const struct restart *restart, GPtrArray *words)
{
    for (char **word = restart->job->options->command + 1; *word; word++)
        g_ptr_array_add(words, replace(*word, MEMORY_WORD, restart->program.memory));
}

int program_compose(struct restart *restart, const char *file, struct problem *problem)
{
    const struct program *program = &restart->program;
    struct job *job = restart->job;
    g_autoptr(GPtrArray) words = words_new();
    words_add(words, job->options->command[0]);
    if (!file || !program->resume_args)
        add_first_arguments(restart, words);
    for (char **word = file ? program->resume_args : NULL; word && *word; word++) {
        g_autofree char *in_memory = replace(*word, MEMORY_WORD, program->memory);
        if (g_str_equal(*word, ARGS_WORD))
            add_first_arguments(restart, words);
        else
            g_ptr_array_add(words, replace(in_memory, FILE_WORD, file));
    }
    int result = job->settings->edit_args ? edit_arguments(restart, words, file, problem) : 0;
    if (result != 0)
        return result;
    g_strfreev(job->command);
    job->command = words_end(words);
    return 0;
}
