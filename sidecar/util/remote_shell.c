#include "sidecar/util/remote_shell.h"

#include "diag/glib_additions.h"
#include "diag/text.h"
#include "sidecar/util/shipped.h"
#include "sidecar/util/subprocess.h"

#include <arpa/inet.h>
#include <glib.h>
#include <ifaddrs.h>

enum {
    KEPT_OUTPUT = 400,
    LONGEST_LINE = 1024
};

struct remote_shell {
    struct subprocess *process;
    GString *errors; /* their end */
    GString *line;
    remote_shell_line_f on_line;
    bool exiting; /* on_exit is being called */
    int killed_by;
    remote_shell_exit_f on_exit;
    void *argument;
};

static bool is_own_address(const char *host)
{
    struct in_addr address;
    struct ifaddrs *interfaces;
    if (inet_pton(AF_INET, host, &address) != 1 || getifaddrs(&interfaces) < 0)
        return false;
    bool found = false;
    for (const struct ifaddrs *each = interfaces; each; each = each->ifa_next)
        found |= each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
                 ((struct sockaddr_in *)(void *)each->ifa_addr)->sin_addr.s_addr == address.s_addr;
    freeifaddrs(interfaces);
    return found;
}

bool host_is_local(const char *host)
{
    const char *own = g_get_host_name();
    size_t length = strcspn(host, ".");
    bool one_is_short = !host[length] || !strchr(own, '.');
    return strcmp(host, "localhost") == 0 || g_str_has_prefix(host, "127.") ||
           g_ascii_strcasecmp(host, own) == 0 || is_own_address(host) ||
           (one_is_short && length == strcspn(own, ".") && !g_ascii_strncasecmp(host, own, length));
}

const char *remote_shell_chosen(const char *given)
{
    static const char *const variables[] = {"PRTE_MCA_plm_ssh_agent", "OMPI_MCA_plm_ssh_agent",
                                            "OMPI_MCA_plm_rsh_agent", "HYDRA_LAUNCHER_EXEC"};
    for (size_t index = 0; (!given || !*given) && index < G_N_ELEMENTS(variables); index++)
        given = g_getenv(variables[index]);
    return given && *given ? given : NULL;
}

/* Open MPI allows alternatives, as in "ssh : rsh", and takes the first that exists. */
char **remote_shell_find(const char *given, struct problem *problem)
{
    given = remote_shell_chosen(given);
    g_auto(GStrv) choices = g_strsplit(given ?: "ssh -x", " : ", -1);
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

bool remote_shell_works_between_nodes(void)
{
    static const char *const variables[] = {"PRTE_MCA_plm_ssh_no_tree_spawn",
                                            "OMPI_MCA_plm_ssh_no_tree_spawn",
                                            "OMPI_MCA_plm_rsh_no_tree_spawn"};
    for (size_t index = 0; index < G_N_ELEMENTS(variables); index++) {
        const char *value = g_getenv(variables[index]);
        if (value && *value && strchr("1tTyY", *value))
            return false;
    }
    return true;
}

char *remote_shell_find_daemon(const char *given)
{
    return given ? absolute_path(given, NULL) : sibling_program("ftckptd");
}

char **remote_shell_command(char **agent, const char *host, char **login, const char *daemon_path)
{
    g_autoptr(GPtrArray) words = words_new();
    g_autofree char *quoted = g_shell_quote(daemon_path);
    if (agent && !host_is_local(host)) {
        words_append(words, (const char **)agent);
        words_append(words, login ? (const char *const *)login : (const char *const[]){host, NULL});
        words_add(words, quoted);
    } else {
        words_add(words, daemon_path);
    }
    words_add(words, "--boot");
    return words_end(words);
}

static void keep_errors(void *argument, const char *bytes, size_t size)
{
    GString *errors = ((struct remote_shell *)argument)->errors;
    g_string_append_len(errors, bytes, (gssize)size);
    if (errors->len > KEPT_OUTPUT)
        g_string_erase(errors, 0, (gssize)(errors->len - KEPT_OUTPUT));
}

static void split_lines(void *argument, const char *bytes, size_t size)
{
    struct remote_shell *shell = argument;
    for (size_t i = 0; i < size; i++) {
        if (bytes[i] == '\n') {
            shell->on_line(shell->argument, text_make_printable(shell->line->str));
            g_string_truncate(shell->line, 0);
        } else if (shell->line->len < LONGEST_LINE) {
            g_string_append_c(shell->line, bytes[i]);
        }
    }
}

static char *explain(const struct remote_shell *shell, int status)
{
    g_autofree char *text = g_strchomp(g_utf8_make_valid(shell->errors->str, -1));
    char *line = strrchr(text, '\n') ? strrchr(text, '\n') + 1 : text;
    for (char *each = line; *each; each++)
        if (g_ascii_iscntrl(*each))
            *each = ' ';
    if (*line)
        return g_strdup(line);
    if (status == SUBPROCESS_KILLED)
        return g_strdup_printf("it ended by signal %d", shell->killed_by);
    return g_strdup_printf("it exited with status %d", status);
}

static void on_done(void *argument, int status, const char *output G_GNUC_UNUSED)
{
    struct remote_shell *shell = argument;
    shell->process = NULL;
    g_autofree char *why = explain(shell, status);
    shell->exiting = true;
    shell->on_exit(shell->argument, shell, status != 0, why);
    shell->exiting = false;
    remote_shell_free(shell);
}

struct remote_shell *remote_shell_start(struct event_base *base, char **command, const char *input,
                                        remote_shell_line_f on_line, remote_shell_exit_f on_exit,
                                        void *argument, struct problem *problem)
{
    struct remote_shell *shell = g_new(struct remote_shell, 1);
    *shell = (struct remote_shell){.errors = g_string_new(""),
                                   .line = g_string_new(""),
                                   .on_line = on_line,
                                   .on_exit = on_exit,
                                   .argument = argument};
    struct subprocess_order order = {
        .command = command,
        .input = input,
        .scope = SUBPROCESS_DETACHED,
        .timeout = INFINITY,
        .on_output = on_line ? split_lines : NULL,
        .on_errors = keep_errors,
        .done = on_done,
        .argument = shell,
        .killed_by = &shell->killed_by,
    };
    shell->process = subprocess_start(base, &order, problem);
    if (!shell->process)
        g_clear_pointer(&shell, remote_shell_free);
    return shell;
}

void remote_shell_signal(const struct remote_shell *shell, int number)
{
    if (shell->process)
        subprocess_signal(shell->process, number);
}

void remote_shell_abandon(struct remote_shell *shell)
{
    g_clear_pointer(&shell->process, subprocess_abandon);
    remote_shell_free(shell);
}

void remote_shell_free(struct remote_shell *shell)
{
    if (shell->exiting)
        return;
    subprocess_cancel(shell->process);
    g_string_free(shell->line, TRUE);
    g_string_free(shell->errors, TRUE);
    g_free(shell);
}
