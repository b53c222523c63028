#include "sidecar/ftrun/stall.h"

#include <math.h>

#define BENEFIT_OF_DOUBT 10.0

static bool is_waiting(const struct evidence *evidence)
{
    return evidence->phase == PHASE_IDLE || evidence->activity == ACTIVITY_IN_MPI ||
           evidence->activity == ACTIVITY_POLLING;
}

static double extend_for_work(double limit, enum activity activity)
{
    if (activity == ACTIVITY_WORKING)
        return INFINITY;
    return activity == ACTIVITY_BUSY ? limit * BENEFIT_OF_DOUBT : limit;
}

static double step_limit(enum activity activity, const struct stall_limits *limits, bool awaited)
{
    if (!limits->guessed)
        return limits->step;
    if (!limits->learned)
        return activity == ACTIVITY_BUSY || activity == ACTIVITY_WORKING || !awaited
                   ? INFINITY
                   : limits->step * BENEFIT_OF_DOUBT;
    /* With nobody waiting for them, ranks that sleep may all be waiting for a device. */
    return extend_for_work(limits->step,
                           activity == ACTIVITY_ASLEEP && !awaited ? ACTIVITY_BUSY : activity);
}

static double phase_limit(const struct evidence *evidence, const struct stall_limits *limits,
                          bool awaited)
{
    switch (evidence->phase) {
    case PHASE_LAUNCHED:
    case PHASE_SETTING_UP:
        return extend_for_work(limits->start, evidence->activity);
    case PHASE_COMPUTING:
        return step_limit(evidence->activity, limits, awaited);
    case PHASE_CHECKPOINTING:
        return fmax(step_limit(evidence->activity, limits, awaited),
                    extend_for_work(limits->repair, evidence->activity));
    case PHASE_FINISHED:
        return limits->repaired && is_waiting(evidence) ? limits->exit : INFINITY;
    default:
        return extend_for_work(limits->repair, evidence->activity);
    }
}

static double limit_of(const struct evidence *evidence, const struct stall_limits *limits,
                       bool awaited)
{
    double limit = phase_limit(evidence, limits, awaited);
    /* Outside the library, short sleeps may be the program's own. */
    bool outside = evidence->phase == PHASE_LAUNCHED || evidence->phase == PHASE_FINISHED;
    if (limits->deserted &&
        (outside ? evidence->activity == ACTIVITY_IN_MPI : is_waiting(evidence)))
        limit = fmin(limit, limits->exit);
    return limits->repairing && is_waiting(evidence) ? fmin(limit, limits->repair) : limit;
}

/* Returns how many are stopped. */
static int blame_stopped(struct evidence *evidence, int count)
{
    int stopped = 0;
    for (int i = 0; i < count; i++)
        stopped += evidence[i].blamed = evidence[i].activity == ACTIVITY_STOPPED;
    return stopped;
}

static bool deserves_a_look(const struct evidence *evidence, int count, double still,
                            const struct stall_limits *limits)
{
    int idle = 0;
    for (int i = 0; i < count; i++)
        idle += evidence[i].phase == PHASE_IDLE;
    for (int i = 0; i < count; i++) {
        struct evidence at_worst = {.phase = evidence[i].phase, .activity = ACTIVITY_IN_MPI};
        if ((at_worst.phase != PHASE_IDLE || idle == count) &&
            still >= limit_of(&at_worst, limits, true))
            return true;
    }
    return false;
}

enum stall_verdict stall_judge(struct evidence *evidence, int count, double still,
                               const struct stall_limits *limits)
{
    int stopped = blame_stopped(evidence, count);
    if (stopped > 1 && stopped == count)
        return STALL_WAIT; /* someone has suspended the job */
    if (stopped > 0)
        return still >= (limits->repairing ? fmin(limits->step, limits->repair) : limits->step)
                   ? STALL_BLAMED
                   : STALL_WAIT;
    if (!deserves_a_look(evidence, count, still, limits))
        return STALL_WAIT;

    int suspects = 0, idle = 0;
    for (int i = 0; i < count; i++) {
        if (evidence[i].activity == ACTIVITY_UNKNOWN)
            return STALL_LOOK_CLOSELY;
        suspects += evidence[i].blamed = !is_waiting(&evidence[i]);
        idle += evidence[i].phase == PHASE_IDLE;
    }
    /* Those that wait are not to be judged by their own clock while another keeps them waiting. */
    bool awaited = suspects < count - idle || count == 1;
    for (int i = 0; i < count; i++) {
        bool judged =
            suspects ? evidence[i].blamed : evidence[i].phase != PHASE_IDLE || idle == count;
        if (judged && still < limit_of(&evidence[i], limits, awaited))
            return STALL_WAIT;
    }
    if (suspects == 0)
        return limits->deserted ? STALL_DESERTED : STALL_UNEXPLAINED;
    return suspects == 1 || 2 * suspects <= count ? STALL_BLAMED : STALL_UNEXPLAINED;
}
