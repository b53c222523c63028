/*
 * The level is an argument that only running the program reveals, and MPI cannot change it later.
 * So a child process runs main as far as its MPI_Init_thread, cut off from input and output, and
 * exits with the level. A program that is known to call only MPI_Init is spared this.
 */
#include "libftckpt/bindings/thread_level.h"

#include <errno.h>
#include <fcntl.h>
#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    FIRST_ANSWER = 200, /* the child's exit status for MPI_THREAD_SINGLE */
    CHILD_SECONDS = 5,
    DESCRIPTORS = 1024
};

static bool is_child;

static void end_without_answer(void)
{
    _exit(EXIT_FAILURE);
}

static _Noreturn void run_child(void (*start)(void))
{
    is_child = true;
    int nowhere = open("/dev/null", O_RDWR);
    for (int fd = 0; fd <= STDERR_FILENO; fd++)
        dup2(nowhere, fd);
    for (int fd = STDERR_FILENO + 1; fd < DESCRIPTORS; fd++)
        close(fd);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0});
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    atexit(end_without_answer);
    signal(SIGALRM, SIG_DFL);
    alarm(CHILD_SECONDS);
    start();
    _exit(EXIT_FAILURE);
}

int ftckpt_main_choose_level(void (*start)(void))
{
    if (&ftckpt_main_calls_init && !&ftckpt_main_calls_init_thread)
        return MPI_THREAD_FUNNELED;
    pid_t child = fork();
    if (child == 0)
        run_child(start);
    int status = 0;
    while (child > 0 && waitpid(child, &status, 0) < 0 && errno == EINTR)
        continue;
    int level = WIFEXITED(status) ? WEXITSTATUS(status) - FIRST_ANSWER : -1;
    /* Without an answer, the highest level serves whatever the program will ask for. */
    if (level < MPI_THREAD_SINGLE || level > MPI_THREAD_MULTIPLE)
        return MPI_THREAD_MULTIPLE;
    return level < MPI_THREAD_FUNNELED ? MPI_THREAD_FUNNELED : level;
}

void ftckpt_main_answer(int level)
{
    if (is_child)
        _exit(FIRST_ANSWER + level);
}

int ftckpt_main_init(int required, int *provided)
{
    ftckpt_main_answer(required);
    if (!provided)
        return MPI_SUCCESS;
    int status = PMPI_Query_thread(provided);
    if (status == MPI_SUCCESS && *provided < required)
        fprintf(stderr,
                "ftckpt: warning: MPI runs at thread level %d, and the program asks for %d\n",
                *provided, required);
    return status;
}
