/* The root's own work on an archive, one piece at a time, off the event loop. */
#ifndef SIDECAR_MODULES_DURABLE_FS_TASK_H
#define SIDECAR_MODULES_DURABLE_FS_TASK_H

#include "sidecar/modules/durable/archive.h"
#include "sidecar/util/worker_thread.h"

enum chore_kind {
    CHORE_OPEN,   /* sets `lock` and `copies` */
    CHORE_SEAL,   /* `copy`; then prunes, sparing it */
    CHORE_PRUNE,  /* all but `kept` */
    CHORE_REMOVE, /* the directory too */
};

struct chore {
    enum chore_kind kind;
    char *archive;
    struct copy copy;
    GArray *kept; /* of struct generation */

    int lock; /* closed with the chore, unless taken */
    GArray *copies;
    GArray *rebuilt;
    bool failed, full;
    struct problem problem;

    /* For the loop alone. */
    struct background *background; /* NULL once it is done */
    void (*on_done)(void *arg);
    void *arg;
    unsigned beats;
    double beaten_at;
    struct progress progress;
};

struct chore *chore_new(enum chore_kind kind, const char *archive);

/* A chore that cannot start has failed, and is done at once. */
void chore_start(struct chore *chore, struct event_base *base, void (*on_done)(void *), void *arg);

/* Whether it has shown no progress for `patience` seconds. */
bool chore_is_stuck(struct chore *chore, double patience);

/* Does not wait for one that still runs. Accepts NULL. */
void chore_free(struct chore *chore);

#endif
