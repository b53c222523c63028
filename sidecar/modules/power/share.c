#include "sidecar/modules/power/share.h"

#include <math.h>

/* Short of the demands, in proportion to them; beyond them, in proportion to the headroom. */
static void aim(struct share *shares, size_t count, double budget)
{
    double demand = 0, ceiling = 0;
    for (size_t index = 0; index < count; index++) {
        demand += shares[index].demand;
        ceiling += shares[index].ceiling;
    }
    for (struct share *share = shares; share < shares + count; share++)
        if (budget >= ceiling)
            share->grant = share->ceiling;
        else if (budget < demand)
            share->grant = share->demand * budget / demand;
        else
            share->grant = share->demand + (share->ceiling - share->demand) * (budget - demand) /
                                               (ceiling - demand);
}

void share_divide(struct share *shares, size_t count, double budget, bool may_raise)
{
    aim(shares, count, budget);
    double slack = budget, wanted = 0;
    for (size_t index = 0; index < count; index++) {
        slack -= shares[index].held;
        wanted += fmax(shares[index].grant - shares[index].held, 0);
    }
    double part = may_raise && slack > 0 && wanted > 0 ? fmin(slack / wanted, 1) : 0;
    for (struct share *share = shares; share < shares + count; share++)
        if (share->grant > share->held && part < 1)
            share->grant = share->held + (share->grant - share->held) * part;
}

void unanswered_add(struct unanswered *unanswered, int64_t round, double watts)
{
    if (unanswered->count == UNANSWERED_MAX)
        watts = fmax(watts, unanswered->grants[--unanswered->count].watts);
    unanswered->grants[unanswered->count].round = round;
    unanswered->grants[unanswered->count++].watts = watts;
}

void unanswered_drop_through(struct unanswered *unanswered, int64_t round)
{
    int kept = 0;
    for (int index = 0; index < unanswered->count; index++)
        if (unanswered->grants[index].round > round)
            unanswered->grants[kept++] = unanswered->grants[index];
    unanswered->count = kept;
}

double unanswered_most(const struct unanswered *unanswered)
{
    double most = 0;
    for (int index = 0; index < unanswered->count; index++)
        most = fmax(most, unanswered->grants[index].watts);
    return most;
}
