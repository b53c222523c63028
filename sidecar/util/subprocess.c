#include "sidecar/util/subprocess.h"

#include "common/clock.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <event2/bufferevent.h>
#include <fcntl.h>
#include <glib.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum source {
    OUTPUT,
    ERRORS,
    EXIT, /* a pidfd */
    SOURCES,
};

static const double GRACE_SECONDS = 15;
static const double SHORTEST_PAUSE = 0.0005, LONGEST_PAUSE = 0.1, LONGEST_DETACHED_PAUSE = 1;

struct script {
    struct script_order order;
    GPid pid;
    struct pollfd sources[SOURCES]; /* -1 for one that is closed */
    struct event *events[SOURCES], *timer;
    struct bufferevent *input; /* of a detached one */
    GString *collected;
    double deadline;
    double changed; /* when it started, or closed a stream */
    bool warned;    /* it has had SIGTERM for being late */
    int status;
};

static void prepare_child(void *argument)
{
    enum script_scope scope = GPOINTER_TO_UINT(argument);
    if (scope == SCRIPT_DETACHED) {
        setsid();
    } else if (scope != SCRIPT_FOREGROUND) {
        setpgid(0, 0);
        prctl(PR_SET_PDEATHSIG, scope == SCRIPT_GRACEFUL ? SIGTERM : SIGKILL);
    }
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
}

static void close_source(struct script *script, enum source source)
{
    g_clear_pointer(&script->events[source], event_free);
    if (script->sources[source].fd >= 0)
        close(script->sources[source].fd);
    script->sources[source].fd = -1;
    script->changed = clock_now();
}

static void *reap(void *pid)
{
    while (waitpid(GPOINTER_TO_INT(pid), NULL, 0) < 0 && errno == EINTR)
        continue;
    return NULL;
}

void script_signal(const struct script *script, int number)
{
    kill(script->order.scope == SCRIPT_CONTAINED ? -script->pid : script->pid, number);
}

void script_cancel(struct script *script)
{
    if (!script)
        return;
    script_signal(script, SIGKILL);
    if (script->order.scope != SCRIPT_CONTAINED) {
        reap(GINT_TO_POINTER(script->pid));
    } else if (waitpid(script->pid, NULL, WNOHANG) == 0) {
        /* A tool that is stuck in the kernel must not hold us up. */
        GThread *reaper = g_thread_try_new("reaper", reap, GINT_TO_POINTER(script->pid), NULL);
        g_clear_pointer(&reaper, g_thread_unref);
    }
    for (enum source source = 0; source < SOURCES; source++)
        close_source(script, source);
    loop_free(script->timer);
    g_clear_pointer(&script->input, bufferevent_free);
    g_string_free(script->collected, TRUE);
    g_free(script);
}

/* One read takes all that a pipe of the default size holds. Returns whether there may be more. */
static bool read_stream(struct script *script, enum source source)
{
    script_stream_f take = source == OUTPUT ? script->order.on_output : script->order.on_errors;
    if (script->sources[source].fd < 0)
        return false;
    char piece[1 << 16];
    ssize_t size = read(script->sources[source].fd, piece,
                        MIN(sizeof piece, SCRIPT_OUTPUT_LIMIT - script->collected->len));
    if (size > 0 && take)
        take(script->order.argument, piece, (size_t)size);
    else if (size > 0)
        g_string_append_len(script->collected, piece, size);
    else if (size == 0 || errno != EAGAIN)
        close_source(script, source);
    return size == sizeof piece;
}

/* Leaves the child unreaped, so that its number still names its group for the kill. */
static bool is_over(struct script *script)
{
    siginfo_t info = {0};
    bool ended = waitid(P_PID, (id_t)script->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 ||
                 info.si_pid != 0;
    if (!ended && clock_now() >= script->deadline && script->order.scope == SCRIPT_GRACEFUL &&
        !script->warned) {
        script_signal(script, SIGTERM);
        script->warned = true;
        script->deadline += GRACE_SECONDS;
    }
    /* What it wrote last may fill an enlarged pipe; a child of its own may write for ever. */
    for (enum source source = OUTPUT; source <= ERRORS; source++)
        for (int reads = ended ? 16 : 1; reads > 0 && read_stream(script, source);)
            reads--;
    script->status = !ended || script->warned     ? SCRIPT_LATE
                     : info.si_code == CLD_EXITED ? info.si_status
                                                  : SCRIPT_KILLED;
    if (script->status == SCRIPT_KILLED && script->order.killed_by)
        *script->order.killed_by = info.si_status;
    return ended || clock_now() >= script->deadline;
}

static int conclude(struct script *script)
{
    struct script_order order = script->order;
    int status = script->status;
    g_autofree char *output = g_strdup(script->collected->str);
    script_cancel(script);
    if (order.done)
        order.done(order.argument, status, output);
    return status;
}

/* Before Linux 5.3 there is no pidfd, and the child is polled: often just after a change. */
static double next_pause(const struct script *script)
{
    double now = clock_now(), pause = 3600;
    if (script->sources[EXIT].fd < 0)
        pause = CLAMP((now - script->changed) / 8, SHORTEST_PAUSE,
                      script->input ? LONGEST_DETACHED_PAUSE : LONGEST_PAUSE);
    return CLAMP(script->deadline - now, 0, pause);
}

static void on_event(LOOP_EVENT, void *argument)
{
    struct script *script = argument;
    if (is_over(script))
        conclude(script);
    else
        loop_after(script->timer, next_pause(script));
}

int script_finish(struct script *script)
{
    while (!is_over(script))
        poll(script->sources, SOURCES, (int)(1000 * next_pause(script)) + 1);
    return conclude(script);
}

/* A file in memory, so that nobody need feed a pipe. */
static int open_input(const char *text)
{
    if (!text)
        return open("/dev/null", O_RDONLY | O_CLOEXEC);
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd < 0 || pwrite(fd, text, strlen(text), 0) >= 0)
        return fd;
    close(fd);
    return -1;
}

static void prepare_merged_child(void *argument)
{
    prepare_child(argument);
    dup2(STDOUT_FILENO, STDERR_FILENO);
}

/* Sets `input_pipe` for a detached child. */
static int spawn(struct script *script, int *input_pipe, struct problem *problem)
{
    const struct script_order *order = &script->order;
    bool detached = order->scope == SCRIPT_DETACHED;
    bool collects = !order->on_output && !order->on_errors;
    int *output = collects || order->on_output ? &script->sources[OUTPUT].fd : NULL;
    int *errors = order->on_errors ? &script->sources[ERRORS].fd : NULL;
    int input = detached ? -1 : open_input(order->input);
    if (!detached && input < 0)
        return problem_set(problem, "cannot run %s: %s", order->command[0], strerror(errno));
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH | G_SPAWN_CLOEXEC_PIPES |
                        (output ? 0 : G_SPAWN_STDOUT_TO_DEV_NULL) |
                        (errors ? 0 : G_SPAWN_STDERR_TO_DEV_NULL);
    g_autoptr(GError) error = NULL;
    g_spawn_async_with_pipes_and_fds(
        NULL, (const char *const *)order->command, (const char *const *)order->environment, flags,
        collects && !order->drops_errors ? prepare_merged_child : prepare_child,
        GUINT_TO_POINTER(order->scope), input, -1, -1, NULL, NULL, 0, &script->pid,
        detached ? input_pipe : NULL, output, errors, &error);
    if (input >= 0)
        close(input);
    return error ? problem_set(problem, "%s", error->message) : 0;
}

static void watch(struct script *script, struct event_base *base, int input_pipe)
{
    for (enum source source = 0; source < SOURCES; source++) {
        int fd = script->sources[source].fd;
        if (fd < 0)
            continue;
        script->events[source] = event_new(base, fd, EV_READ | EV_PERSIST, on_event, script);
        event_add(script->events[source], NULL);
    }
    script->timer = evtimer_new(base, on_event, script);
    loop_after(script->timer, next_pause(script));
    if (input_pipe < 0)
        return;
    evutil_make_socket_nonblocking(input_pipe);
    script->input = bufferevent_socket_new(base, input_pipe, BEV_OPT_CLOSE_ON_FREE);
    bufferevent_write(script->input, script->order.input, strlen(script->order.input));
}

struct script *script_start(struct event_base *base, const struct script_order *order,
                            struct problem *problem)
{
    struct script script = {.order = *order};
    for (enum source source = 0; source < SOURCES; source++)
        script.sources[source] = (struct pollfd){.fd = -1, .events = POLLIN};
    int input_pipe = -1;
    if (spawn(&script, &input_pipe, problem) < 0)
        return NULL;
    for (enum source source = OUTPUT; source <= ERRORS; source++)
        if (script.sources[source].fd >= 0)
            evutil_make_socket_nonblocking(script.sources[source].fd);
#ifdef SYS_pidfd_open
    script.sources[EXIT].fd = (int)syscall(SYS_pidfd_open, script.pid, 0);
#endif
    script.collected = g_string_new("");
    script.changed = clock_now();
    script.deadline = script.changed + order->timeout;
    struct script *started = g_memdup2(&script, sizeof script);
    if (base)
        watch(started, base, input_pipe);
    return started;
}

static void keep_output(void *texts, const char *bytes, size_t size)
{
    g_string_append_len(((GString **)texts)[OUTPUT], bytes, (gssize)size);
}

static void keep_errors(void *texts, const char *bytes, size_t size)
{
    g_string_append_len(((GString **)texts)[ERRORS], bytes, (gssize)size);
}

int script_run(struct script_order order, char **output, char **errors, struct problem *problem)
{
    GString *texts[] = {g_string_new(""), g_string_new("")};
    order.on_output = keep_output;
    order.on_errors = keep_errors;
    order.argument = texts;
    struct script *script = script_start(NULL, &order, problem);
    int status = script ? script_finish(script) : SCRIPT_NOT_RUN;
    *output = g_string_free(texts[OUTPUT], FALSE);
    *errors = g_string_free(texts[ERRORS], FALSE);
    return status;
}
