#include "sidecar/sensors/tool.h"

#include "common/clock.h"
#include "diag/text.h"

#include <poll.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#define TOOL_SECONDS 60.0

enum {
    OUTPUT_LIMIT = 8 << 20
};

static char *find_program(const char *name)
{
    static const char *const directories[] = {"/usr/sbin", "/sbin", "/usr/local/sbin"};
    char *path = g_find_program_in_path(name);
    for (size_t i = 0; !path && i < G_N_ELEMENTS(directories); i++) {
        g_autofree char *candidate = g_build_filename(directories[i], name, NULL);
        path = g_find_program_in_path(candidate);
    }
    return path;
}

static void prepare_child(void *unused)
{
    (void)unused;
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

static bool read_to_end(int fd, GString *output, double deadline)
{
    while (output->len < OUTPUT_LIMIT && clock_now() < deadline) {
        if (poll(&(struct pollfd){fd, POLLIN, 0}, 1, (int)((deadline - clock_now()) * 1000) + 1) <=
            0)
            continue;
        char buffer[16384];
        ssize_t length = read(fd, buffer, sizeof buffer);
        if (length <= 0)
            return length == 0;
        g_string_append_len(output, buffer, length);
    }
    return false;
}

char *tool_run(const char *const *command, double seconds, struct problem *problem)
{
    g_auto(GStrv) words = g_strdupv((char **)command);
    char *program = find_program(command[0]);
    if (!program) {
        problem_describe(problem, "%s is not installed", command[0]);
        return NULL;
    }
    g_free(words[0]);
    words[0] = program;
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "LC_ALL", "C", true);
    g_autoptr(GError) error = NULL;
    GPid pid;
    int fd;
    if (!g_spawn_async_with_pipes(NULL, words, environment,
                                  G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL |
                                      G_SPAWN_CLOEXEC_PIPES,
                                  prepare_child, NULL, &pid, NULL, &fd, NULL, &error)) {
        problem_describe(problem, "%s", error->message);
        return NULL;
    }
    GString *output = g_string_new(NULL);
    bool ended = read_to_end(fd, output, clock_now() + seconds);
    close(fd);
    kill(-pid, SIGKILL);
    waitpid(pid, NULL, 0);
    if (!ended)
        problem_describe(problem, "%s did not finish within %g s and %d MiB", command[0], seconds,
                         OUTPUT_LIMIT >> 20);
    return g_string_free(output, !ended);
}

int tool_judge(struct survey *survey, const char *const *command, tool_judge_f judge,
               struct problem *problem)
{
    g_autofree char *text = tool_run(command, TOOL_SECONDS, problem);
    return text ? judge(survey, text, problem) : -1;
}

int tool_replay(struct survey *survey, const char *pattern, tool_judge_f judge,
                struct problem *problem)
{
    int result = problem_set(problem, "the recording has no %s", pattern);
    for (char **path = survey_find(survey, NULL, pattern); *path; path++) {
        g_autofree char *text = text_read_file(*path, problem);
        if (text && judge(survey, text, problem) == 0)
            result = 0;
    }
    return result;
}
