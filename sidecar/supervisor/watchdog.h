/* Finds hangs. When a launch makes no steps, it asks every sidecar what its rank is doing. */
#ifndef SIDECAR_SUPERVISOR_WATCHDOG_H
#define SIDECAR_SUPERVISOR_WATCHDOG_H

#include "sidecar/daemon/module.h"

#include <glib.h>

struct job;

struct watchdog {
    /* Learned, and kept across launches. */
    double gap;      /* the longest step */
    double start_up; /* the longest time from a launch to its first step; 0 if none got there */
    double wait;     /* the longest wait in MPI of a start-up that came to its end */
    int doubts; /* hangs found with a timeout of our own, any of which may have been slow work */

    double moved_at, stepped_at;
    double could_halt_at; /* the last checkpoint, or the first step since the application began */
    int64_t phases;
    bool computing;    /* since the application began */
    bool has_computed; /* in this launch */
    bool all_started;
    bool suspected; /* and said so, since the last step */

    int survey;
    double surveyed_at; /* 0 unless one is under way */
    double next_survey_at;
    GArray *evidence;
    double still;
};

void watchdog_subscribe(struct module *module);
void watchdog_begin(struct job *job);
void watchdog_ready(struct job *job, int64_t step);

/* Call it at least every tick while the launch should be making progress. */
void watchdog_check(struct job *job);

/* Whether a halt or a move has waited too long for its checkpoint. */
bool watchdog_halt_is_overdue(const struct job *job);

/*
 * For a launch whose time to exit is up: whether a rank still works or sleeps after ftckpt_run, or
 * the survey of that is under way. If one does, the time begins again.
 */
bool watchdog_sees_late_work(struct job *job);

#endif
