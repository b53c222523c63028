#include "libftckpt/comm/roles.h"

static void merge(struct shared_state *all, const struct rank_info *info)
{
    const struct shared_state *one = &info->shared;
    if (info->role != STATUS_SPARE) {
        all->protection = one->protection;
        all->displaced |= one->displaced;
    }
    if (one->run > all->run)
        all->run = one->run;
    if (one->epoch > all->epoch)
        all->epoch = one->epoch;
    if (one->session > all->session)
        all->session = one->session;
    all->replaying |= one->replaying;
    if (one->finished)
        all->status = one->status;
    all->finished |= one->finished;
    all->unsafe |= one->unsafe;
    all->makes_errors |= one->makes_errors;
    all->spans_domains |= one->spans_domains;
    if (generation_compare(one->committed, all->committed) > 0)
        all->committed = one->committed;
    for (size_t i = 0; i < sizeof all->injected; i++)
        all->injected[i] |= one->injected[i];
}

/* With `host` set, only a spare there will do. */
static void promote(struct assignment *assignment, int role, const uint64_t *host)
{
    for (int i = 0; assignment->rank_of_role[role] < 0 && i < assignment->rank_count; i++) {
        struct rank_info *info = &assignment->ranks[i];
        if (info->role == STATUS_SPARE && (!host || info->host == *host)) {
            info->role = role;
            assignment->rank_of_role[role] = i;
        }
    }
}

void roles_assign(struct assignment *assignment, int roles, const uint64_t *hosts)
{
    assignment->shared = (struct shared_state){0};
    assignment->unfilled_count = 0;
    for (int i = 0; i < assignment->rank_count; i++)
        merge(&assignment->shared, &assignment->ranks[i]);
    for (int role = 0; role < roles; role++)
        assignment->rank_of_role[role] = -1;
    for (int i = 0; i < assignment->rank_count; i++)
        if (assignment->ranks[i].role != STATUS_SPARE)
            assignment->rank_of_role[assignment->ranks[i].role] = i;
    assignment->has_survivor = false;
    for (int role = 0; role < roles; role++)
        assignment->has_survivor |= assignment->rank_of_role[role] >= 0;
    /* A spare on the dead rank's own host finds its store there, and leaves the groups intact. */
    for (int role = 0; role < roles; role++)
        promote(assignment, role, &hosts[role]);
    for (int role = 0; role < roles; role++) {
        assignment->shared.displaced |= assignment->rank_of_role[role] < 0;
        promote(assignment, role, NULL);
        if (assignment->rank_of_role[role] < 0)
            assignment->unfilled[assignment->unfilled_count++] = role;
    }
}

bool roles_are_usable(const struct assignment *assignment)
{
    return !assignment->shared.finished && !assignment->shared.unsafe && assignment->has_survivor &&
           assignment->unfilled_count == 0;
}
