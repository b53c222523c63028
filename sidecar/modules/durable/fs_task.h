/* The root's own work on an archive, one piece at a time, off the event loop. */
#ifndef SIDECAR_MODULES_DURABLE_FS_TASK_H
#define SIDECAR_MODULES_DURABLE_FS_TASK_H

#include "sidecar/modules/durable/archive.h"
#include "sidecar/util/worker_thread.h"

enum fs_task_kind {
    FS_TASK_OPEN,   /* sets `lock` and `copies` */
    FS_TASK_SEAL,   /* `copy`; then prunes, sparing it */
    FS_TASK_PRUNE,  /* all but `kept` */
    FS_TASK_REMOVE, /* the directory too */
};

struct fs_task {
    enum fs_task_kind kind;
    char *archive;
    struct copy copy;
    GArray *kept; /* of struct generation */

    int lock; /* closed with the task, unless taken */
    GArray *copies;
    GArray *rebuilt;
    bool failed, full;
    struct problem problem;

    /* For the loop alone. */
    struct worker_thread *background; /* NULL once it is done */
    void (*on_done)(void *arg);
    void *arg;
    unsigned beats;
    double beaten_at;
    struct progress progress;
};

struct fs_task *fs_task_new(enum fs_task_kind kind, const char *archive);

/* A task that cannot start has failed, and is done at once. */
void fs_task_start(struct fs_task *task, struct event_base *base, void (*on_done)(void *),
                   void *arg);

/* Whether it has shown no progress for `patience` seconds. */
bool fs_task_is_stuck(struct fs_task *task, double patience);

/* Does not wait for one that still runs. Accepts NULL. */
void fs_task_free(struct fs_task *task);

#endif
