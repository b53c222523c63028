#include "sidecar/util/remote_shell.h"

#include "diag/shipped.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <glib.h>
#include <signal.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    KEPT_OUTPUT = 400
};

struct agent {
    GPid pid; /* 0 once reaped */
    struct bufferevent *input;
    int errors;
    GString *output;
    struct event *readable, *reap;
    double reap_pause;
    agent_exit_f on_exit;
    void *argument;
};

bool host_is_local(const char *host)
{
    const char *own = g_get_host_name();
    size_t length = strcspn(host, ".");
    bool one_is_short = !host[length] || !strchr(own, '.');
    return strcmp(host, "localhost") == 0 || g_str_has_prefix(host, "127.") ||
           g_ascii_strcasecmp(host, own) == 0 ||
           (one_is_short && length == strcspn(own, ".") && !g_ascii_strncasecmp(host, own, length));
}

/* Open MPI allows alternatives, as in "ssh : rsh", and takes the first that exists. */
char **agent_find(const char *given, struct problem *problem)
{
    static const char *const variables[] = {"PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_ssh_agent",
                                            "OMPI_MCA_plm_rsh_agent", "HYDRA_LAUNCHER_EXEC"};
    for (size_t index = 0; (!given || !*given) && index < G_N_ELEMENTS(variables); index++)
        given = g_getenv(variables[index]);
    g_auto(GStrv) choices = g_strsplit(given && *given ? given : "ssh -x", " : ", -1);
    for (char **choice = choices;; choice++) {
        g_auto(GStrv) words = NULL;
        if (!g_shell_parse_argv(*choice, NULL, &words, NULL)) {
            problem_describe(problem, "the launch agent \"%s\" is not a command line", *choice);
            return NULL;
        }
        g_autofree char *found = g_find_program_in_path(words[0]);
        if (found || !choice[1])
            return g_steal_pointer(&words);
    }
}

char *agent_find_daemon(const char *given)
{
    return given ? g_canonicalize_filename(given, NULL) : sibling_program("ftckptd");
}

char **agent_command(char **agent, const char *host, const char *daemon_path)
{
    g_autoptr(GStrvBuilder) words = g_strv_builder_new();
    g_autofree char *quoted = g_shell_quote(daemon_path);
    if (agent && !host_is_local(host)) {
        g_strv_builder_addv(words, (const char **)agent);
        g_strv_builder_add_many(words, host, quoted, NULL);
    } else {
        g_strv_builder_add(words, daemon_path);
    }
    g_strv_builder_add(words, "--boot");
    return g_strv_builder_end(words);
}

/* False at the end of the pipe. */
static bool read_errors(struct agent *agent)
{
    char piece[4096];
    ssize_t size = read(agent->errors, piece, sizeof piece);
    if (size <= 0)
        return size < 0 && (errno == EAGAIN || errno == EINTR);
    g_string_append_len(agent->output, piece, size);
    if (agent->output->len > KEPT_OUTPUT)
        g_string_erase(agent->output, 0, (gssize)(agent->output->len - KEPT_OUTPUT));
    return true;
}

static char *explain(const struct agent *agent, int status)
{
    g_autofree char *text = g_strchomp(g_utf8_make_valid(agent->output->str, -1));
    char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    for (char *each = line; *each; each++)
        if (g_ascii_iscntrl(*each))
            *each = ' ';
    if (*line)
        return g_strdup(line);
    if (WIFSIGNALED(status))
        return g_strdup_printf("it ended by signal %d", WTERMSIG(status));
    return g_strdup_printf("it exited with status %d", WEXITSTATUS(status));
}

static bool reap(struct agent *agent)
{
    int status = 0;
    if (waitpid(agent->pid, &status, WNOHANG) == 0)
        return false;
    agent->pid = 0;
    read_errors(agent);
    g_autofree char *why = explain(agent, status);
    agent->on_exit(agent->argument, agent, status != 0, why);
    agent_free(agent);
    return true;
}

void agent_poll(struct agent *agent)
{
    reap(agent);
}

static void try_reaping(LOOP_EVENT, void *argument)
{
    struct agent *agent = argument;
    if (reap(agent))
        return;
    agent->reap_pause = CLAMP(2 * agent->reap_pause, 0.0005, 1);
    loop_after(agent->reap, agent->reap_pause);
}

static void on_readable(LOOP_EVENT, void *argument)
{
    struct agent *agent = argument;
    if (read_errors(agent))
        return;
    event_del(agent->readable);
    loop_soon(agent->reap);
}

/* In a session of its own, so that Ctrl-C reaches the launcher alone. */
static void detach(void *unused G_GNUC_UNUSED)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setsid();
}

struct agent *agent_start(struct event_base *base, char **command, const char *input,
                          agent_exit_f on_exit, void *argument, struct problem *problem)
{
    GPid pid;
    int to_child, from_child;
    g_autoptr(GError) error = NULL;
    GSpawnFlags flags = G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD |
                        G_SPAWN_STDOUT_TO_DEV_NULL | G_SPAWN_CLOEXEC_PIPES;
    if (!g_spawn_async_with_pipes(NULL, command, NULL, flags, detach, NULL, &pid, &to_child, NULL,
                                  &from_child, &error)) {
        problem_describe(problem, "%s", error->message);
        return NULL;
    }
    evutil_make_socket_nonblocking(to_child);
    evutil_make_socket_nonblocking(from_child);
    struct agent *agent = g_new(struct agent, 1);
    *agent = (struct agent){
        .pid = pid,
        .input = bufferevent_socket_new(base, to_child, BEV_OPT_CLOSE_ON_FREE),
        .errors = from_child,
        .output = g_string_new(""),
        .readable = event_new(base, from_child, EV_READ | EV_PERSIST, on_readable, agent),
        .reap = evtimer_new(base, try_reaping, agent),
        .on_exit = on_exit,
        .argument = argument,
    };
    bufferevent_write(agent->input, input, strlen(input));
    event_add(agent->readable, NULL);
    return agent;
}

void agent_signal(const struct agent *agent, int number)
{
    if (agent->pid)
        kill(agent->pid, number);
}

void agent_free(struct agent *agent)
{
    agent_signal(agent, SIGKILL);
    while (agent->pid && waitpid(agent->pid, NULL, 0) < 0 && errno == EINTR)
        continue;
    event_free(agent->readable);
    event_free(agent->reap);
    bufferevent_free(agent->input);
    close(agent->errors);
    g_string_free(agent->output, TRUE);
    g_free(agent);
}
