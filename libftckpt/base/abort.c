#include "libftckpt/base/abort.h"

#include "libftckpt/base/sidecar.h"

#include <signal.h>
#include <unistd.h>
#include <unwind.h>

static const int CRASHES[] = {SIGSEGV, SIGBUS, SIGILL, SIGFPE, SIGABRT, SIGTRAP, SIGSYS, 0};
static const int KILLS[] = {SIGTERM, SIGHUP, SIGQUIT, SIGPIPE, 0};
/* A program that aborts on one of these has set itself a limit, or was asked to. */
static const int REQUESTS[] = {SIGINT, SIGALRM, SIGVTALRM, SIGXCPU, SIGXFSZ, SIGUSR1, SIGUSR2, 0};

static _Unwind_Reason_Code stop_at_signal(struct _Unwind_Context *frame, void *interrupted)
{
    _Unwind_GetIPInfo(frame, interrupted);
    return *(int *)interrupted ? _URC_END_OF_STACK : _URC_NO_REASON;
}

static bool is_in_handler(void)
{
    int interrupted = 0;
    _Unwind_Backtrace(stop_at_signal, &interrupted);
    return interrupted;
}

/* A handler runs with its signal blocked. 0 if none of these is, and unknown if several are. */
static int find_blocked(const int *signals)
{
    sigset_t blocked;
    int found = 0;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    for (; *signals; signals++)
        if (sigismember(&blocked, *signals))
            found = found ? STATUS_SOME_SIGNAL : *signals;
    return found;
}

/* The fatal signal that this thread is handling, or 0. */
static int find_fatal_signal(void)
{
    if (!is_in_handler())
        return 0;
    int crash = find_blocked(CRASHES);
    int number = crash ? crash : find_blocked(KILLS);
    return number || find_blocked(REQUESTS) ? number : STATUS_SOME_SIGNAL;
}

static _Noreturn void die_of(int number)
{
    sidecar_page->fatal_signal = number;
    if (number > 0) {
        sigset_t only;
        sigemptyset(&only);
        sigaddset(&only, number);
        signal(number, SIG_DFL);
        pthread_sigmask(SIG_UNBLOCK, &only, NULL);
        raise(number);
    }
    for (;;)
        raise(SIGKILL);
}

void abort_announce(int status)
{
    bool is_rank = sidecar_is_present() && sidecar_page->pid == getpid();
    int number = is_rank ? find_fatal_signal() : 0;
    if (number)
        die_of(number);
    sidecar_page->exiting = true;
    sidecar_send((struct status_note){.kind = NOTE_ABORTED, .code = status});
}

/* Some Fortran runtimes call exit() from their handlers. */
__attribute__((destructor)) static void note_exit(void)
{
    if (sidecar_page->pid != getpid())
        return;
    int crash = find_blocked(CRASHES);
    if (crash > 0 && is_in_handler())
        sidecar_page->fatal_signal = crash;
    else
        sidecar_page->exiting = true;
}
