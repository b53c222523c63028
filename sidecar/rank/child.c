#include "sidecar/rank/child.h"

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

static void export_descriptor(const char *variable, int fd)
{
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/fd/%d", getpid(), fd);
    setenv(variable, path, 1);
}

static struct status_page *share_page(void)
{
    int fd = memfd_create("ftckpt-status", MFD_CLOEXEC);
    if (fd < 0 || ftruncate(fd, sizeof(struct status_page)) < 0)
        return NULL;
    struct status_page *page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    if (page == MAP_FAILED)
        return NULL;
    page->version = STATUS_VERSION;
    export_descriptor(STATUS_ENV_PAGE, fd);
    return page;
}

static _Noreturn void become_rank(char **command, pid_t sidecar, int notes)
{
    sigset_t none;
    sigemptyset(&none);
    sigprocmask(SIG_SETMASK, &none, NULL);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    if (getppid() != sidecar)
        _exit(127);

    execvp(command[0], command);
    if (errno == ENOENT && !strchr(command[0], '/'))
        execv(command[0], command); /* mpirun looks in the working directory too */

    const char *cause = strerror(errno);
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, HOST_NAME_MAX);
    struct status_note note = {.kind = NOTE_MISUSED};
    problem_describe(&note.text, "cannot run \"%s\" on %s: %s", command[0], host, cause);
    _exit(write(notes, &note, sizeof note) < 0 ? 126 : 127);
}

int child_start(struct child *child, char **command, struct problem *problem)
{
    int notes[2];
    child->page = share_page();
    if (!child->page || pipe2(notes, O_CLOEXEC) < 0)
        return problem_set(problem, "cannot share memory with the rank: %s", strerror(errno));
    child->notes = notes[0];
    fcntl(child->notes, F_SETFL, O_NONBLOCK);
    export_descriptor(STATUS_ENV_NOTES, notes[1]);

    pid_t sidecar = getpid();
    child->pid = fork();
    if (child->pid < 0)
        return problem_set(problem, "cannot start the rank: %s", strerror(errno));
    if (child->pid == 0)
        become_rank(command, sidecar, notes[1]);
    setpgid(child->pid, child->pid);
    return 0;
}

pid_t child_rank_pid(const struct child *child)
{
    pid_t pid = child->page->pid;
    return pid > 0 ? pid : child->pid;
}

bool child_read_note(const struct child *child, struct status_note *note)
{
    return read(child->notes, note, sizeof *note) == sizeof *note;
}

/* A script gives the death of its command as 128 plus the signal, or hides it behind a 0. */
static bool relays_a_death(const struct child *child, int status)
{
    return child_rank_pid(child) != child->pid && !child->page->exiting &&
           ((status > 128 && status <= 128 + SIGSYS) ||
            (status == 0 && child->page->phase != PHASE_FINISHED));
}

bool child_has_ended(const struct child *child, enum ending *ending, int *code)
{
    siginfo_t info = {0};
    if (waitid(P_PID, (id_t)child->pid, &info, WEXITED | WNOHANG | WNOWAIT) < 0 || !info.si_pid)
        return false;
    *ending = info.si_code == CLD_EXITED ? ENDING_EXITED : ENDING_SIGNALLED;
    *code = info.si_status;
    if (*ending == ENDING_EXITED && relays_a_death(child, *code)) {
        *ending = ENDING_SIGNALLED;
        *code = *code ? *code - 128 : SIGNAL_UNKNOWN;
    }
    return true;
}

void child_kill(const struct child *child)
{
    kill(-child->pid, SIGKILL);
    kill(child->pid, SIGKILL);
}
