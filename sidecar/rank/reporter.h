/* Turns what one rank does into the messages of sidecar/messages/job.h. */
#ifndef SIDECAR_RANK_REPORTER_H
#define SIDECAR_RANK_REPORTER_H

#include "sidecar/bus/client.h"
#include "sidecar/rank/activity.h"
#include "sidecar/rank/child.h"

struct reporter {
    struct client *client; /* not owned */
    struct child *child;   /* not owned */
    int launch, process;
    double tick;

    double looked_at, reported_at;
    double still; /* seconds since its last step, or the like */
    double gap;   /* the longest that a step was seen to take */
    double wait;  /* the longest in MPI before the first step */
    bool has_stepped, unreported;
    uint32_t phase;
    uint64_t beats;
    uint64_t repair_limit; /* on its resident bytes; 0 outside a repair */
    struct activity_watch watch;

    struct status_note commit; /* the newest of `commits` that are still to be sent */
    int commits, commits_this_tick;
};

/* Returns the time at which to call it again. */
double reporter_sample(struct reporter *reporter);

void reporter_forward_notes(struct reporter *reporter);
void reporter_answer_survey(struct reporter *reporter, const struct job_survey *survey);
void reporter_send_exit(struct reporter *reporter, enum ending ending, int code);

#endif
