#include "bench/child.h"

#include "common/clock.h"

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    GRACE_SECONDS = 15,
    POLL_MS = 50,
    QUOTED_ERROR_BYTES = 560,
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    static const char text[] = "\nftbench: stopping after this job; Ctrl-C again stops it now\n";
    interrupted = number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
}

static void leave_process_group(void *unused)
{
    (void)unused;
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGTERM);
}

/* Returns how many bytes came, and closes the pipe at its end. */
static size_t drain(struct pollfd *pipe, GString *text, bool show)
{
    if (!pipe->revents)
        return 0;
    char buffer[4096];
    ssize_t count = read(pipe->fd, buffer, sizeof buffer);
    if (count <= 0) {
        close(pipe->fd);
        pipe->fd = -1;
        return 0;
    }
    g_string_append_len(text, buffer, count);
    if (show)
        fwrite(buffer, 1, (size_t)count, stderr);
    return (size_t)count;
}

/* Reads until the child has exited and its pipes are empty. Returns its wait status. */
static int collect(struct child *child, GPid pid, struct pollfd pipes[2], double start)
{
    int status = 0;
    double next_signal = start + child->timeout;
    int stop_signal = SIGTERM;
    for (bool running = true;;) {
        bool open = pipes[0].fd >= 0 || pipes[1].fd >= 0;
        int ready = poll(pipes, 2, !running ? 0 : open ? POLL_MS : 1);
        if (ready > 0 && drain(&pipes[0], child->out, false) && child->seconds_to_output == 0)
            child->seconds_to_output = clock_now() - start;
        if (ready > 0)
            drain(&pipes[1], child->err, child->show_errors);
        if (!running && ready <= 0)
            return status;
        if (running && waitpid(pid, &status, WNOHANG) == pid) {
            running = false;
            child->seconds = clock_now() - start;
        } else if (running && clock_now() > next_signal) {
            kill(pid, stop_signal);
            stop_signal = SIGKILL;
            next_signal += GRACE_SECONDS;
        }
    }
}

static const char *last_lines(GString *text)
{
    g_strchomp(text->str);
    size_t length = strlen(text->str);
    if (length <= QUOTED_ERROR_BYTES)
        return text->str;
    const char *tail = text->str + length - QUOTED_ERROR_BYTES;
    return strchr(tail, '\n') ? strchr(tail, '\n') + 1 : tail;
}

static int judge(struct child *child, int status, struct problem *problem)
{
    g_autofree char *name = g_path_get_basename(child->argv[0]);
    if (interrupted)
        return problem_set(problem, "interrupted");
    if (child->seconds > child->timeout)
        return problem_set(problem,
                           "a job did not end within %.0f s; raise --timeout if it is slow",
                           child->timeout);
    if (status == 0)
        return 0;
    return problem_set(
        problem, "%s ended with %s %d:\n%s", name, WIFEXITED(status) ? "status" : "signal",
        WIFEXITED(status) ? WEXITSTATUS(status) : WTERMSIG(status), last_lines(child->err));
}

int child_run(struct child *child, struct problem *problem)
{
    child->out = g_string_new("");
    child->err = g_string_new("");
    if (interrupted)
        return problem_set(problem, "interrupted");

    struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    GPid pid;
    struct pollfd pipes[2] = {{.events = POLLIN}, {.events = POLLIN}};
    g_autoptr(GError) error = NULL;
    double start = clock_now();
    if (!g_spawn_async_with_pipes(NULL, child->argv, child->environment, G_SPAWN_DO_NOT_REAP_CHILD,
                                  leave_process_group, NULL, &pid, NULL, &pipes[0].fd, &pipes[1].fd,
                                  &error))
        return problem_set(problem, "%s", error->message);

    int status = collect(child, pid, pipes, start);
    for (int i = 0; i < 2; i++)
        if (pipes[i].fd >= 0)
            close(pipes[i].fd);
    return judge(child, status, problem);
}
