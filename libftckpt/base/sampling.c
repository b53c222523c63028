#include "libftckpt/base/sampling.h"

#include <sched.h>
#include <signal.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

enum {
    YIELD_BYTES = 32 /* its code up to the return from the system call */
};

static struct status_sample *shared;

static uintptr_t find_counter(const ucontext_t *context)
{
#if defined(__x86_64__)
    return (uintptr_t)context->uc_mcontext.gregs[REG_RIP];
#elif defined(__aarch64__)
    return context->uc_mcontext.pc;
#elif defined(__powerpc64__)
    return context->uc_mcontext.gp_regs[32];
#elif defined(__riscv)
    return context->uc_mcontext.__gregs[REG_PC];
#else
#error "name this processor's program counter"
#endif
}

static void answer(int number, siginfo_t *info, void *context)
{
    (void)number, (void)info;
    uintptr_t counter = find_counter(context);
    shared->counter = counter;
    shared->yields = counter - (uintptr_t)sched_yield < YIELD_BYTES;
    shared->thread = (int32_t)syscall(SYS_gettid);
}

void sampling_offer(struct status_sample *sample)
{
    struct sigaction action;
    shared = sample;
    if (sigaction(STATUS_SAMPLE_SIGNAL, NULL, &action) < 0 || action.sa_handler != SIG_DFL)
        return;
    action = (struct sigaction){.sa_sigaction = answer, .sa_flags = SA_SIGINFO | SA_RESTART};
    sample->is_offered = sigaction(STATUS_SAMPLE_SIGNAL, &action, NULL) == 0;
}
