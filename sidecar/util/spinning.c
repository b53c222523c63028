#include "sidecar/util/spinning.h"

#include "common/clock.h"

#include <errno.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ptrace.h>
#include <sys/wait.h>

enum {
    SAMPLES = 8,
    SAMPLE_NAPS = 50,
    ANSWER_NAPS = 200,
};

/* Whether one of them is mapped at `address`; or anywhere, if that is 0. */
static bool has_library(const char *const *libraries, pid_t pid, uintptr_t address)
{
    char line[PROC_TEXT_SIZE];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return false;
    bool found = false;
    for (uintptr_t start, end; !found && fgets(line, sizeof line, maps);) {
        const char *name = strrchr(line, '/');
        if (!name || sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) != 2 ||
            (address && (address < start || address >= end)))
            continue;
        for (size_t i = 0; libraries[i]; i++)
            found |= strstr(name, libraries[i]) != NULL;
    }
    fclose(maps);
    return found;
}

/* The kernel shows the system call and program counter only of a thread that is not running. */
static bool spins_in(const char *const *libraries, pid_t pid, const char *syscall_text)
{
    const char *counter = strrchr(syscall_text, ' ');
    return counter && (strtol(syscall_text, NULL, 10) == SYS_sched_yield ||
                       has_library(libraries, pid, (uintptr_t)strtoull(counter, NULL, 16)));
}

static bool is_caught_in_mpi(pid_t pid)
{
    static const char *const libraries[] = {"/libmpi", "/libopen-pal", "/mca_", "/libucp",
                                            "/libuct", "/libfabric",   NULL};
    char text[PROC_TEXT_SIZE];
    kill(pid, SIGSTOP);
    for (int naps = 0; naps < SAMPLE_NAPS && process_state(pid) != 'T'; naps++)
        clock_sleep(0.001);
    proc_read(pid, 0, "syscall", text);
    kill(pid, SIGCONT);
    return spins_in(libraries, pid, text);
}

bool process_spins_in_mpi(pid_t pid)
{
    for (int i = 0; i < SAMPLES && process_state(pid) == 'R'; i++, clock_sleep(0.005))
        if (is_caught_in_mpi(pid))
            return true;
    return false;
}

/* Unlike SIGSTOP, this leaves the other threads and their system calls alone. */
static bool read_running_thread(const struct thread_usage *thread, char text[PROC_TEXT_SIZE])
{
    int status;
    if (ptrace(PTRACE_SEIZE, thread->id, NULL, NULL) < 0)
        return false;
    ptrace(PTRACE_INTERRUPT, thread->id, NULL, NULL);
    while (waitpid(thread->id, &status, __WALL) < 0)
        if (errno != EINTR)
            return false;
    if (!WIFSTOPPED(status))
        return false;
    proc_read(thread->process, thread->id, "syscall", text);
    /* A signal that came first must still be delivered. */
    long pending = status >> 16 == 0 ? WSTOPSIG(status) : 0;
    ptrace(PTRACE_DETACH, thread->id, NULL, pending);
    return true;
}

/* Only where ptrace is forbidden, since a handler can cut short a sleep that has just begun. */
static bool ask_thread(const struct thread_usage *thread, struct status_sample *sample)
{
    sample->thread = 0;
    if (!sample->is_offered ||
        syscall(SYS_tgkill, thread->process, thread->id, STATUS_SAMPLE_SIGNAL) < 0)
        return false;
    for (int naps = 0; naps < ANSWER_NAPS && sample->thread != thread->id; naps++)
        clock_sleep(0.001);
    return sample->thread == thread->id;
}

bool thread_spins_in_openmp(const struct thread_usage *thread, struct status_sample *sample)
{
    static const char *const libraries[] = {"/libgomp",  "/libomp",    "/libiomp",
                                            "/libnvomp", "/libcraymp", NULL};
    char text[PROC_TEXT_SIZE];
    if (thread->id == thread->process || thread->state != 'R' ||
        !has_library(libraries, thread->process, 0))
        return false;
    if (read_running_thread(thread, text))
        return spins_in(libraries, thread->process, text);
    return ask_thread(thread, sample) &&
           (sample->yields || has_library(libraries, thread->process, sample->counter));
}
