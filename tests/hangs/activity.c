/* What the sidecar makes of real processes. They fill in the status page as the library would. */
#include "sidecar/rank/activity.h"

#include "libftckpt/base/sampling.h"
#include "tests/support/process.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#define LOOK 0.05

static struct status_page *page;
static struct activity_watch watch;
static pid_t rank;

static void enter_mpi(const char *call)
{
    int entry = syscall(SYS_gettid) != getpid();
    page->threads[entry].id = (int32_t)syscall(SYS_gettid);
    snprintf(page->threads[entry].call, STATUS_CALL_SIZE, "%s", call);
    page->threads[entry].in_mpi = true;
}

static void compute(double seconds)
{
    for (double end = clock_now() + seconds; clock_now() < end;)
        continue;
}

static void *compute_on(void *unused)
{
    compute(TEST_DEADLINE);
    return unused;
}

static void *tick(void *unused)
{
    for (int i = 0; i < 100 * TEST_DEADLINE; i++)
        clock_sleep(0.01);
    return unused;
}

static void *receive(void *unused)
{
    enter_mpi("MPI_Recv");
    return compute_on(unused);
}

static void beside(void *(*other)(void *), void *(*own)(void *))
{
    pthread_t thread;
    pthread_create(&thread, NULL, other, NULL);
    if (own)
        own(NULL);
    pthread_join(thread, NULL);
}

static _Noreturn void test_in_vain(void (*between)(double), double seconds)
{
    for (;;) {
        enter_mpi("MPI_Test");
        page->threads[0].polls++;
        page->threads[0].in_mpi = false;
        between(seconds);
    }
}

static void *write_slowly(void *unused)
{
    for (int fd = open("/dev/null", O_WRONLY); write(fd, "x", 1) == 1;)
        clock_sleep(0.02);
    return unused;
}

static void in_child(void *(*work)(void *))
{
    if (fork() == 0)
        work(NULL);
    wait(NULL);
}

static void look(void)
{
    clock_sleep(LOOK);
    activity_look(&watch, page, rank, LOOK);
}

/* True in the new process. */
static bool start_rank(void)
{
    page = mmap(NULL, sizeof *page, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    page->tracks_mpi = page->one_caller = true;
    if ((rank = fork()) > 0) {
        setpgid(rank, rank);
        return false;
    }
    cr_assert_eq(rank, 0);
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    page->threads[0].id = getpid();
    return true;
}

static void end_rank(void)
{
    if (rank > 0) {
        kill(-rank, SIGKILL);
        waitpid(rank, NULL, 0);
    }
    activity_clear(&watch);
    rank = 0;
}

/* More often than its start could explain. */
static void assert_progresses(enum activity activity)
{
    for (int i = 0; i < 4; i++)
        await_condition((look(), watch.activity == activity && watch.quiet == 0));
    end_rank();
}

static void assert_stands_still(enum activity activity, const char *call)
{
    await_condition((look(), watch.activity == activity && watch.lasted > 12 * LOOK));
    cr_assert_str_eq(watch.call, call);
    end_rank();
}

TestSuite(activity, .fini = end_rank);

Test(activity, computing_is_progress_on_any_thread_or_child)
{
    if (start_rank())
        compute_on(NULL);
    assert_progresses(ACTIVITY_BUSY);
    if (start_rank())
        beside(compute_on, receive);
    assert_progresses(ACTIVITY_BUSY);
    if (start_rank())
        in_child(compute_on);
    assert_progresses(ACTIVITY_BUSY);
}

Test(activity, so_is_computing_between_tests)
{
    if (start_rank())
        test_in_vain(compute, 20e-6);
    assert_progresses(ACTIVITY_BUSY);
}

Test(activity, so_is_output_by_a_child_or_inside_one_mpi_call)
{
    if (start_rank())
        in_child(write_slowly);
    assert_progresses(ACTIVITY_TRANSFERRING);
    if (start_rank()) {
        enter_mpi("MPI_Send");
        write_slowly(NULL);
    }
    assert_progresses(ACTIVITY_TRANSFERRING);
}

Test(activity, spinning_in_mpi_is_waiting_whatever_other_threads_idle)
{
    if (start_rank())
        beside(tick, receive);
    assert_stands_still(ACTIVITY_IN_MPI, "MPI_Recv");
    if (start_rank())
        beside(receive, NULL);
    assert_stands_still(ACTIVITY_IN_MPI, "MPI_Recv");
}

#ifdef _OPENMP
/* The other thread of the team works until `done`, and then spins in the runtime. */
static void receive_in_team(double done)
{
#pragma omp parallel num_threads(2)
    {
        if (syscall(SYS_gettid) == getpid())
            receive(NULL);
        compute(done);
        for (;;)
            sched_yield();
    }
}

static void assert_team_is_understood(void)
{
    if (start_rank()) {
        sampling_offer(&page->sample);
        receive_in_team(4);
    }
    for (double end = clock_now() + 3; clock_now() < end; look())
        cr_assert_lt(watch.quiet, 2);
    assert_stands_still(ACTIVITY_IN_MPI, "MPI_Recv");
}

Test(activity, a_thread_of_a_team_counts_while_it_works_and_not_while_it_spins)
{
    assert_team_is_understood();
}

Test(activity, so_it_does_where_ptrace_is_forbidden)
{
    struct sock_filter rules[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EPERM),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    skip_under_sanitizer("needs ptrace to look for leaks");
    prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
    cr_assert_eq(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){4, rules}), 0);
    assert_team_is_understood();
    cr_assert_neq(page->sample.counter, 0);
}
#endif

Test(activity, so_is_a_loop_of_tests_and_naps)
{
    if (start_rank())
        test_in_vain(clock_sleep, 0.001);
    assert_stands_still(ACTIVITY_IN_MPI, "MPI_Test");
}

Test(activity, a_thread_that_sleeps_and_may_yet_call_mpi_is_no_deadlock)
{
    if (start_rank()) {
        page->one_caller = false;
        beside(tick, receive);
    }
    assert_stands_still(ACTIVITY_ASLEEP, "");
}

Test(activity, nor_is_a_sleep_after_one_test_or_in_file_io)
{
    if (start_rank())
        test_in_vain(clock_sleep, TEST_DEADLINE);
    assert_stands_still(ACTIVITY_ASLEEP, "");
    if (start_rank()) {
        enter_mpi("MPI_File_write_all");
        pause();
    }
    assert_stands_still(ACTIVITY_ASLEEP, "");
}
