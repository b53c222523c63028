#include "sidecar/overlay/root/liveness.h"

#include "sidecar/overlay/daemon.h"

static const double URGENT_SECONDS = 2;

/* The kernel of a node that is going down still refuses connections for a moment. */
static const double LOST_AFTER_SECONDS = 1;

static const double TIMEOUTS_TO_SLOW = 0.7, TIMEOUTS_TO_REPLACE = 2;

bool liveness_is_urgent(const struct evidence *evidence, double now)
{
    return evidence->closed && now - evidence->began < URGENT_SECONDS;
}

static struct liveness_decision decide_closed(const struct evidence *evidence, double now)
{
    if (liveness_is_urgent(evidence, now) && evidence->restart_failed && evidence->misses >= 2)
        return (struct liveness_decision){.finding = FOUND_DEAD_CLOSED};
    bool ended = evidence->refused && now - evidence->began >= LOST_AFTER_SECONDS;
    return (struct liveness_decision){ended ? FOUND_DAEMON_ENDED : FOUND_NOTHING,
                                      evidence->refused || evidence->misses > 0};
}

struct liveness_decision liveness_decide(const struct evidence *evidence,
                                         enum node_liveness current, double now,
                                         double node_timeout)
{
    double age = now - evidence->began, silence = now - evidence->silent_since;
    double time_to_answer = node_timeout * HEARTBEATS_TO_SUSPECT / HEARTBEATS_IN_TIMEOUT;
    bool heard_lately = evidence->silent_since > evidence->began && silence < time_to_answer;

    if (age >= time_to_answer && evidence->misses > 0 &&
        now - MAX(evidence->silent_since, evidence->kernel_heard) >= node_timeout)
        return (struct liveness_decision){.finding = FOUND_DEAD_SILENT};
    if (evidence->closed && !evidence->open)
        return decide_closed(evidence, now);

    bool unresponsive =
        age >= time_to_answer / 2 && !heard_lately && evidence->open && evidence->main_misses == 0;
    if (unresponsive && silence >= TIMEOUTS_TO_REPLACE * node_timeout)
        return (struct liveness_decision){FOUND_DAEMON_HUNG, .restart = true};
    if (unresponsive && silence >= TIMEOUTS_TO_SLOW * node_timeout && current == NODE_ALIVE)
        return (struct liveness_decision){.finding = FOUND_SLOW};

    bool cut = heard_lately && current != NODE_CUT && age >= time_to_answer &&
               evidence->main_misses > 0 && evidence->main_works &&
               now - evidence->main_silent_since >= node_timeout;
    return (struct liveness_decision){.finding = cut ? FOUND_CUT : FOUND_NOTHING};
}
