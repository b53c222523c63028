#include "sidecar/util/subprocess.h"

#include "common/clock.h"
#include "sidecar/util/loop.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

/* SIGCHLD is the host program's, so the child is polled: often while it is young. */
#define SHORTEST_PAUSE 0.0005
#define LONGEST_PAUSE 0.1

struct script {
    struct script_order order;
    struct event *timer;
    GPid pid;
    int output;
    double began;
};

static void prepare_child(void *unused G_GNUC_UNUSED)
{
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    signal(SIGPIPE, SIG_DFL);
}

static void *reap(void *pid)
{
    waitpid(GPOINTER_TO_INT(pid), NULL, 0);
    return NULL;
}

void script_cancel(struct script *script)
{
    if (!script)
        return;
    kill(-script->pid, SIGKILL);
    /* One that is stuck in the kernel must not hold us up. */
    if (waitpid(script->pid, NULL, WNOHANG) == 0) {
        GThread *reaper = g_thread_try_new("reaper", reap, GINT_TO_POINTER(script->pid), NULL);
        g_clear_pointer(&reaper, g_thread_unref);
    }
    loop_free(script->timer);
    close(script->output);
    g_free(script);
}

/* Leaves the child unreaped, so that its number still names its group for the kill. */
static bool conclude_if_over(struct script *script)
{
    siginfo_t info = {0};
    waitid(P_PID, (id_t)script->pid, &info, WEXITED | WNOHANG | WNOWAIT);
    if (!info.si_pid && clock_now() - script->began < script->order.timeout)
        return false;
    int status = !info.si_pid                 ? SCRIPT_LATE
                 : info.si_code == CLD_EXITED ? info.si_status
                                              : SCRIPT_KILLED;
    size_t size = (size_t)MAX(lseek(script->output, 0, SEEK_CUR), 0);
    g_autofree char *output = g_malloc0(size + 1);
    if (pread(script->output, output, size, 0) < 0)
        *output = '\0';
    struct script_order order = script->order;
    script_cancel(script);
    order.done(order.argument, status, output);
    return true;
}

static double next_pause(const struct script *script)
{
    return CLAMP((clock_now() - script->began) / 8, SHORTEST_PAUSE, LONGEST_PAUSE);
}

static void poll_child(LOOP_EVENT, void *script)
{
    if (!conclude_if_over(script))
        loop_after(((struct script *)script)->timer, next_pause(script));
}

void script_finish(struct script *script)
{
    while (!conclude_if_over(script))
        clock_sleep(next_pause(script));
}

static int spawn(const struct script_order *order, int input, int output, GPid *pid,
                 struct problem *problem)
{
    const char *text = order->input ? order->input : "";
    if (input < 0 || output < 0 || pwrite(input, text, strlen(text), 0) < 0 ||
        ftruncate(output, SCRIPT_OUTPUT_LIMIT) < 0 || fcntl(output, F_ADD_SEALS, F_SEAL_GROW) < 0)
        return problem_set(problem, "cannot run %s: %s", order->command[0], strerror(errno));
    g_autoptr(GError) error = NULL;
    GSpawnFlags flags = G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_SEARCH_PATH |
                        (order->drops_errors ? G_SPAWN_STDERR_TO_DEV_NULL : 0);
    if (!g_spawn_async_with_fds(NULL, order->command, order->environment, flags, prepare_child,
                                NULL, pid, input, output, order->drops_errors ? -1 : output,
                                &error))
        return problem_set(problem, "%s", error->message);
    return 0;
}

struct script *script_start(struct event_base *base, const struct script_order *order,
                            struct problem *problem)
{
    int input = memfd_create("input", MFD_CLOEXEC);
    int output = memfd_create("output", MFD_CLOEXEC | MFD_ALLOW_SEALING);
    GPid pid;
    int status = spawn(order, input, output, &pid, problem);
    close(input);
    if (status < 0) {
        close(output);
        return NULL;
    }
    struct script *script = g_new(struct script, 1);
    *script = (struct script){*order, NULL, pid, output, clock_now()};
    if (base) {
        script->timer = evtimer_new(base, poll_child, script);
        loop_after(script->timer, SHORTEST_PAUSE);
    }
    return script;
}
