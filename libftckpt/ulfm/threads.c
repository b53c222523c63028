#include "libftckpt/ulfm/threads.h"

#include "libftckpt/base/sidecar.h"
#include "libftckpt/intercept/redirect.h"

#include <dlfcn.h>
#include <errno.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

struct start {
    void *(*routine)(void *);
    void *arg;
};

static atomic_int running;

/* The threads of these libraries touch the program's memory only during a call. */
static bool is_runtime(void *(*routine)(void *))
{
    static const char *const runtimes[] = {
        "libgomp", "libomp",  "libiomp",   "libnvomp", "libopenblas", "libblis", "libmkl",
        "libfftw", "libcuda", "libamdhip", "libhsa",   "libopen-pal", "libpmix", "libuc"};
    Dl_info info;
    for (size_t i = 0; i < sizeof runtimes / sizeof *runtimes; i++)
        if (dladdr((void *)routine, &info) &&
            strncmp(basename(info.dli_fname), runtimes[i], strlen(runtimes[i])) == 0)
            return true;
    return false;
}

static void count_exit(void *unused)
{
    (void)unused;
    running--;
}

static void *run_counted(void *context)
{
    struct start start = *(struct start *)context;
    void *result;
    free(context);
    pthread_cleanup_push(count_exit, NULL);
    result = start.routine(start.arg);
    pthread_cleanup_pop(true);
    return result;
}

static int create_counted(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*routine)(void *), void *arg)
{
    if (is_runtime(routine))
        return pthread_create(thread, attributes, routine, arg);
    struct start *start = malloc(sizeof *start);
    if (!start)
        return EAGAIN;
    *start = (struct start){routine, arg};
    running++;
    int error = pthread_create(thread, attributes, run_counted, start);
    if (error) {
        running--;
        free(start);
    }
    return error;
}

void threads_watch(void)
{
    static const struct redirect redirect = {"pthread_create", (void (*)(void))create_counted};
    static struct redirection redirection;
    redirect_calls(&redirect, 1, &redirection);
}

bool threads_remain(struct problem *description)
{
    if (running > 0)
        problem_describe(description,
                         "a thread that the body started still runs (ftckpt_defer can join it)");
    return running > 0;
}

bool threads_share_mpi(struct problem *description)
{
    int32_t self = (int32_t)syscall(SYS_gettid);
    for (int i = 0; i < STATUS_THREADS; i++) {
        const struct status_thread *thread = &sidecar_page->threads[i];
        if (thread->id && thread->id != self && strncmp(thread->call, "MPI_", 4) == 0) {
            problem_describe(description, "another thread than the body's calls %.*s",
                             STATUS_CALL_SIZE, thread->call);
            return true;
        }
    }
    return false;
}
