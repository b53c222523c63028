#include "sidecar/rank/activity.h"

#include "common/clock.h"

#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#define WATCH_SECONDS 0.1
#define SAMPLE_PATIENCE 0.05

enum {
    SAMPLES = 16,
    POLLING_SLEEPS = 3, /* in WATCH_SECONDS */
    TEXT_SIZE = 8192,
};

/* Empty if it cannot be read. */
static const char *read_proc(pid_t pid, const char *name, char text[TEXT_SIZE])
{
    snprintf(text, TEXT_SIZE, "/proc/%d/%s", pid, name);
    int fd = open(text, O_RDONLY | O_CLOEXEC);
    ssize_t length = fd < 0 ? 0 : read(fd, text, TEXT_SIZE - 1);
    text[length > 0 ? length : 0] = '\0';
    if (fd >= 0)
        close(fd);
    return text;
}

static uint64_t read_counter(pid_t pid, const char *name, const char *label)
{
    char text[TEXT_SIZE];
    const char *line = strstr(read_proc(pid, name, text), label);
    return line ? strtoull(line + strlen(label), NULL, 10) : 0;
}

char process_state(pid_t pid)
{
    char text[TEXT_SIZE];
    const char *name_end = strrchr(read_proc(pid, "stat", text), ')');
    return (char)(name_end && name_end[1] ? name_end[2] : 'X');
}

uint64_t process_traffic(pid_t pid)
{
    return read_counter(pid, "io", "rchar:") + read_counter(pid, "io", "wchar:");
}

static uint64_t count_sleeps(pid_t pid)
{
    return read_counter(pid, "status", "\nvoluntary_ctxt_switches:");
}

static bool names_mpi_library(const char *mapping)
{
    static const char *const libraries[] = {"/libmpi", "/libopen-pal", "/mca_",
                                            "/libucp", "/libuct",      "/libfabric"};
    for (size_t i = 0; i < sizeof libraries / sizeof *libraries; i++)
        if (strstr(mapping, libraries[i]))
            return true;
    return false;
}

static bool is_mpi_code(pid_t pid, uintptr_t address)
{
    char line[TEXT_SIZE];
    snprintf(line, sizeof line, "/proc/%d/maps", pid);
    FILE *maps = fopen(line, "re");
    if (!maps)
        return false;
    bool found = false;
    uintptr_t start, end;
    while (!found && fgets(line, sizeof line, maps))
        found = sscanf(line, "%" SCNxPTR "-%" SCNxPTR, &start, &end) == 2 && start <= address &&
                address < end;
    fclose(maps);
    return found && names_mpi_library(strrchr(line, '/') ? strrchr(line, '/') : "");
}

/* The kernel shows the system call and program counter only of a process that is not running. */
static bool caught_in_mpi(pid_t pid)
{
    char text[TEXT_SIZE];
    kill(pid, SIGSTOP);
    double deadline = clock_now() + SAMPLE_PATIENCE;
    while (process_state(pid) != 'T' && clock_now() < deadline)
        clock_sleep(0.001);
    const char *counter = strrchr(read_proc(pid, "syscall", text), ' ');
    kill(pid, SIGCONT);
    return counter && (strtol(text, NULL, 10) == SYS_sched_yield ||
                       is_mpi_code(pid, (uintptr_t)strtoull(counter, NULL, 16)));
}

enum activity activity_examine(pid_t pid)
{
    uint64_t sleeps = count_sleeps(pid);
    int asleep = 0;
    for (int i = 0; i < SAMPLES; i++) {
        clock_sleep(WATCH_SECONDS / SAMPLES);
        char state = process_state(pid);
        if (state == 'T')
            return ACTIVITY_STOPPED;
        if (state == 't')
            return ACTIVITY_WORKING; /* someone is debugging it */
        asleep += state == 'S';
    }
    if (count_sleeps(pid) - sleeps >= POLLING_SLEEPS && asleep > 0)
        return ACTIVITY_POLLING;
    if (asleep > SAMPLES / 2)
        return ACTIVITY_ASLEEP;

    for (int i = 0; i < SAMPLES && process_state(pid) != 'D'; i++) {
        if (caught_in_mpi(pid))
            return ACTIVITY_IN_MPI;
        clock_sleep(WATCH_SECONDS / SAMPLES);
    }
    return ACTIVITY_BUSY;
}
