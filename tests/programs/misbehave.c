/* misbehave ACT [NUMBER]: a small job in which rank 1 does ACT at step 12. It prints "sum N". */
#include "common/clock.h"

#include <fcntl.h>
#include <ftckpt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    STEPS = 20,
    ACT_STEP = 12
};

static const char *act;
static int number;

static bool is(const char *name)
{
    return strcmp(act, name) == 0;
}

/* Once in the whole job, whichever process asks. */
static bool once(const char *name)
{
    return is(name) && open("acted", O_CREAT | O_EXCL | O_WRONLY, 0600) >= 0;
}

/* Until ftrun has heard that the ranks have begun, it does not repair a death without a report. */
static void kill_sidecar(void)
{
    char events[1 << 14] = "";
    for (; !strstr(events, "\"event\":\"ready\""); clock_sleep(0.005)) {
        int fd = open("events", O_RDONLY);
        if (read(fd, events, sizeof events - 1) < 0)
            abort();
        close(fd);
    }
    kill(getppid(), SIGKILL);
    pause(); /* or it may finish the job before it follows its sidecar */
}

static void write_slowly(void)
{
    static const char block[4096];
    int fd = open("/dev/null", O_WRONLY);
    for (double end = clock_now() + number; clock_now() < end; clock_sleep(0.01))
        if (write(fd, block, sizeof block) < 0)
            abort();
}

static void abort_on_signal(int signal_number)
{
    (void)signal_number;
    if (is("bus-exit"))
        exit(59);
    MPI_Abort(MPI_COMM_WORLD, 59);
}

static void raise_handled(int signal_number, int flags)
{
    sigaction(signal_number, &(struct sigaction){.sa_handler = abort_on_signal, .sa_flags = flags},
              NULL);
    raise(signal_number);
}

static void probe_for_ever(MPI_Comm comm)
{
    for (int found = 0; !found;)
        MPI_Iprobe(0, 1, comm, &found, MPI_STATUS_IGNORE);
}

/* Every rank iterates, as an inner solver does. */
static void solve(MPI_Comm comm)
{
    double end = clock_now() + number;
    for (int more = 1; more; clock_sleep(0.01)) {
        more = clock_now() < end;
        MPI_Allreduce(MPI_IN_PLACE, &more, 1, MPI_INT, MPI_MIN, comm);
    }
}

static void misbehave(MPI_Comm comm)
{
    if (is("exit"))
        exit(number);
    if (is("abort"))
        MPI_Abort(comm, number);
    if (once("lose-connection")) /* as Open MPI does when a socket closes */
        MPI_Comm_call_errhandler(MPI_COMM_SELF, MPI_ERR_UNKNOWN);
    if (once("segfault"))
        raise(SIGSEGV);
    if (is("trap"))
        raise(SIGTRAP);
    if (once("stop"))
        raise(SIGSTOP);
    if (once("kill-sidecar"))
        kill_sidecar();
    if (once("stop-sidecar")) {
        kill(getppid(), SIGSTOP);
        raise(SIGSTOP);
    }
    if (once("deadlock"))
        MPI_Recv(NULL, 0, MPI_BYTE, 0, 1, comm, MPI_STATUS_IGNORE);
    for (volatile bool spinning = once("spin"); spinning;)
        continue;
    if (is("write"))
        write_slowly();
    if (once("probe"))
        probe_for_ever(comm);
    if (is("expect"))
        ftckpt_expect(1000);
    if (is("sleep") || is("expect"))
        clock_sleep(number);
    if (once("bus-abort") || once("bus-exit"))
        raise_handled(SIGBUS, 0);
    if (once("unblocked-abort"))
        raise_handled(SIGSEGV, SA_NODEFER);
    if (is("alarm-abort"))
        raise_handled(SIGALRM, 0);
    if (once("expect-early"))
        pause();
    if (is("kill-beside-sleeper") && access("killed", F_OK) < 0) {
        while (access("acted", F_OK) < 0)
            clock_sleep(0.01);
        close(creat("killed", 0600));
        raise(SIGKILL);
    }
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    int rank;
    int64_t step = 0, sum = 0, passes = 0;
    MPI_Comm_rank(comm, &rank);
    ftckpt_protect("step", &step, sizeof step);
    ftckpt_protect("sum", &sum, sizeof sum);
    if (ftckpt_restore(NULL) < 0)
        return 1;
    if (is("slow-start") && rank == 1)
        clock_sleep(number);
    static int entries;
    if ((rank == 1 && once("start-deadlock")) || (is("repair-deadlock") && entries++ && rank == 0))
        MPI_Recv(NULL, 0, MPI_BYTE, 2, 1, comm, MPI_STATUS_IGNORE);
    if (is("repair-crash") && entries++ && rank == 0)
        raise(SIGSEGV);
    for (; step < STEPS && ftckpt_step(step) == FTCKPT_OK; step++) {
        if (rank == 1 && step == ACT_STEP)
            misbehave(comm);
        if (is("solve") && step == ACT_STEP)
            solve(comm);
        if (is("expect-early") && step == 2)
            ftckpt_expect(1000);
        if (rank == 0 && step == ACT_STEP && once("kill-beside-sleeper"))
            pause();
        int64_t share = rank + (is("forget") ? passes++ : step);
        MPI_Allreduce(MPI_IN_PLACE, &share, 1, MPI_INT64_T, MPI_SUM, comm);
        sum += share;
    }
    if (step == STEPS && rank == 0)
        printf("sum %lld\n", (long long)sum);
    fflush(stdout);
    return is("return") ? number : 0;
}

int main(int argc, char **argv)
{
    act = argc > 1 ? argv[1] : "";
    number = argc > 2 ? atoi(argv[2]) : 0;
    int rank = -1;
    MPI_Init(&argc, &argv);
    if (is("abort-early") || is("leave-early"))
        MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (is("abort-early") && rank == 1)
        PMPI_Abort(MPI_COMM_WORLD, number); /* past the library, as if it were not linked */
    if (is("leave-early") && rank == 1)
        _exit(0);
    if (is("abort-early") || is("leave-early"))
        MPI_Barrier(MPI_COMM_WORLD);
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    if (rank == 1 && once("die-late"))
        raise(SIGKILL);
    if (rank == 0 && is("nap-late"))
        for (int naps = 0; naps < 100 * number; naps++)
            clock_sleep(0.01);
    MPI_Finalize();
    return status < 0 ? 1 : status;
}
