/* Turns what one rank does into the messages of sidecar/job/protocol.h. */
#ifndef SIDECAR_RANK_REPORTER_H
#define SIDECAR_RANK_REPORTER_H

#include "sidecar/bus/client.h"
#include "sidecar/rank/child.h"

struct reporter {
    struct client *client;     /* not owned */
    const struct child *child; /* not owned */
    int launch, process;
    double tick;

    double sampled_at;
    double still; /* seconds for which nothing has moved */
    double gap;   /* the longest that a step was seen to take */
    bool unreported;
    uint32_t phase;
    uint64_t beats;
    uint64_t traffic; /* at the last survey, or 0 if it has moved since */

    struct status_note commit; /* the newest of `commits` that are still to be sent */
    int commits, commits_this_tick;
};

/* Call it every tick. */
void reporter_sample(struct reporter *reporter);

void reporter_forward_notes(struct reporter *reporter);
void reporter_answer_survey(struct reporter *reporter, const struct message *survey);
void reporter_send_exit(struct reporter *reporter, enum ending ending, int code);

#endif
