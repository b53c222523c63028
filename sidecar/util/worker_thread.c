#include "sidecar/util/worker_thread.h"

#include <errno.h>
#include <event2/event.h>
#include <glib.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <string.h>
#include <sys/eventfd.h>
#include <unistd.h>

/* Counted by reference: the loop holds one and the thread another. */
struct background {
    struct background_task task;
    struct event *finished;
    int fd;
    bool abandoned;
};

static void clear(void *arg)
{
    struct background *background = arg;
    close(background->fd);
    if (background->abandoned)
        background->task.discard(background->task.data);
}

static void let_go(struct background *background)
{
    event_free(background->finished);
    g_atomic_rc_box_release_full(background, clear);
}

static void *run(void *arg)
{
    struct background *background = arg;
    background->task.work(background->task.data);
    eventfd_write(background->fd, 1);
    g_atomic_rc_box_release_full(background, clear);
    return NULL;
}

static void on_finished(evutil_socket_t fd, short what, void *arg)
{
    (void)what;
    /* Reading what the thread wrote puts its work before what follows. */
    eventfd_read(fd, &(eventfd_t){0});
    struct background_task task = ((struct background *)arg)->task;
    let_go(arg);
    task.done(task.data);
}

static int start_thread(struct background *background)
{
    sigset_t all, before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    pthread_t thread;
    int error = pthread_create(&thread, NULL, run, g_atomic_rc_box_acquire(background));
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    if (error)
        g_atomic_rc_box_release(background);
    else
        pthread_detach(thread);
    return error;
}

struct background *background_start(struct event_base *base, struct background_task task,
                                    struct problem *problem)
{
    int fd = eventfd(0, EFD_CLOEXEC), error = errno;
    if (fd >= 0) {
        struct background *background = g_atomic_rc_box_new0(struct background);
        *background = (struct background){
            task, event_new(base, fd, EV_READ, on_finished, background), fd, false};
        event_add(background->finished, NULL);
        if ((error = start_thread(background)) == 0)
            return background;
        let_go(background);
    }
    problem_describe(problem, "cannot start a thread: %s", strerror(error));
    return NULL;
}

void background_abandon(struct background *background)
{
    if (!background)
        return;
    background->abandoned = true;
    let_go(background);
}
