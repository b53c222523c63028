#include "bench/plan/model.h"

#include <math.h>

static double log_choose(int n, int k)
{
    return lgamma(n + 1.0) - lgamma(k + 1.0) - lgamma(n - k + 1.0);
}

/* The chance that `drawn` random nodes of the pool include at least `least` of `members`. */
static double chance_of_drawing(int pool, int drawn, int members, int least)
{
    double chance = 0;
    for (int hits = least; hits <= MIN(members, drawn); hits++)
        if (drawn - hits <= pool - members)
            chance += exp(log_choose(members, hits) + log_choose(pool - members, drawn - hits) -
                          log_choose(pool, drawn));
    return MIN(chance, 1);
}

/* The chance that at least `least` of `count` fail, each on its own with chance `each`. */
static double chance_of_failing(int count, double each, int least)
{
    double chance = 0;
    for (int failed = least; failed <= count; failed++)
        chance +=
            exp(log_choose(count, failed)) * pow(each, failed) * pow(1 - each, count - failed);
    return MIN(chance, 1);
}

double model_node_rate(const struct fault_pattern *faults)
{
    double rate = 0;
    for (size_t i = 0; i < faults->count; i++)
        rate += faults->bursts[i].rate * faults->bursts[i].nodes;
    return rate / faults->pool;
}

double model_fault_rate(const struct fault_pattern *faults, int nodes)
{
    int part = MIN(nodes, faults->pool);
    double rate = 0;
    for (size_t i = 0; i < faults->count; i++)
        rate += faults->bursts[i].rate *
                chance_of_drawing(faults->pool, faults->bursts[i].nodes, part, 1);
    return rate * nodes / part;
}

/* The sets of nodes that must not lose more than `tolerance`. */
struct groups {
    double per_node;
    int members, tolerance;
};

static struct groups groups_of(struct protection protection, int nodes)
{
    int tolerance = protection_tolerance(protection);
    int members = scheme_has_groups(protection.scheme) ? protection.group_size : tolerance + 1;
    members += protection.scheme == SCHEME_RAID4;
    /* Under partner the pairs overlap: each node has one holder, and holds for another. */
    bool overlap = protection.scheme == SCHEME_PARTNER && nodes > 2;
    return (struct groups){overlap ? 1 : 1.0 / members, members, tolerance};
}

/* Each burst falls on random nodes of the pool. Its groups are taken as independent. */
static double loss_rate_by_bursts(const struct fault_pattern *faults, int nodes,
                                  struct groups groups)
{
    int part = MIN(nodes, faults->pool);
    double rate = 0;
    for (size_t i = 0; i < faults->count; i++) {
        double one_group =
            chance_of_drawing(faults->pool, faults->bursts[i].nodes,
                              MIN(groups.members, faults->pool), groups.tolerance + 1);
        rate -= faults->bursts[i].rate * expm1(MAX(part * groups.per_node, 1) * log1p(-one_group));
    }
    return rate * nodes / part;
}

/* A member fails, and enough others follow by chance before the recovery ends. */
static double loss_rate_by_chance(double node_rate, int nodes, struct groups groups,
                                  double recovery)
{
    double others =
        chance_of_failing(groups.members - 1, -expm1(-node_rate * recovery), groups.tolerance);
    return nodes * groups.per_node * groups.members * node_rate * others;
}

double model_loss_rate(const struct fault_pattern *faults, int nodes, struct protection protection,
                       double recovery)
{
    /* A trace holds its own coincidences, but may be too short to hold any. */
    struct groups groups = groups_of(protection, nodes);
    double rate = fmax(loss_rate_by_bursts(faults, nodes, groups),
                       loss_rate_by_chance(model_node_rate(faults), nodes, groups, recovery));
    return fmin(rate, model_fault_rate(faults, nodes));
}

/* Daly's expected time for one interval, with faults in checkpoints and recoveries too. */
double model_useful_share(struct timing timing, double interval)
{
    double rate = timing.fault_rate;
    return interval * rate /
           (exp(rate * timing.recovery) * expm1(rate * (interval + timing.checkpoint)));
}

double model_best_interval(struct timing timing)
{
    /* In units of the time between faults, the share peaks where x = 1 - exp(-x - checkpoint). */
    double low = 0, high = 1;
    for (int i = 0; i < 60; i++) {
        double x = (low + high) / 2;
        if (x < -expm1(-x - timing.checkpoint * timing.fault_rate))
            low = x;
        else
            high = x;
    }
    return high / timing.fault_rate;
}

double model_share_after_losses(double loss_rate, double length)
{
    double losses = loss_rate * length;
    if (isinf(losses))
        return 0;
    return losses > 0 ? losses / expm1(losses) : 1;
}
