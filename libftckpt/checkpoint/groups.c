#include "libftckpt/checkpoint/groups.h"

#include "libftckpt/redundancy/placement.h"

#include <string.h>

static int keep_group(const struct group *group, void *context)
{
    struct session *session = context;
    return guards_add(&session->guards, group, session->crew.role);
}

static bool spans_domains(const struct crew *crew)
{
    for (int role = 1; role < crew->workers; role++)
        if (crew->domains[role] != crew->domains[0])
            return true;
    return false;
}

static void announce(const struct session *session, const struct protection *placement)
{
    const char *unit = session->crew.memory.spans_domains ? "node" : "rank";
    const char *caveat = session->crew.memory.spans_domains
                             ? ""
                             : "; on a single host each rank is its own failure "
                               "domain, and losing the host loses all";
    const char *lean = session->settings.lean ? "; --lean keeps no older checkpoint" : "";
    int tolerance = placement->tolerance;
    if (placement->scheme == SCHEME_LOCAL)
        manager_say(NOTE_PROTECTION, 0,
                    "scheme local: a checkpoint survives a crash, but not the loss of any %s's "
                    "memory%s",
                    unit, lean);
    else
        manager_say(NOTE_PROTECTION, tolerance,
                    "scheme %s survives %d lost %s%s in each group of up to %d%s%s",
                    scheme_name(placement->scheme), tolerance, unit, tolerance > 1 ? "s" : "",
                    placement->largest_group, caveat, lean);
}

int groups_form(struct session *session, bool recovering, struct problem *problem)
{
    const struct settings *settings = &session->settings;
    const struct crew *crew = &session->crew;
    session->crew.memory.spans_domains |= session->launch.domain || spans_domains(crew);
    struct placement_request request = {settings->scheme,
                                        settings->stride,
                                        settings->group_size,
                                        settings->parity,
                                        crew->workers,
                                        crew->keepers,
                                        session->crew.memory.spans_domains ? crew->domains : NULL};
    struct protection *placement = &session->crew.memory.placement, before = *placement;
    exchange_forget(&session->exchange);
    guards_clear(&session->guards);
    enum placement_result result =
        placement_visit(&request, placement, keep_group, session, problem);
    if (result == PLACEMENT_BAD_STRIDE && recovering) {
        if (session_is_leader(session))
            manager_say(NOTE_NOTICE, 0, "ranks have moved, so --stride %d no longer binds",
                        settings->stride);
        request.stride = 0;
        result = placement_visit(&request, placement, keep_group, session, problem);
    }
    if (result == PLACEMENT_NO_MEMORY)
        return fail_memory(problem);
    /* A relaunch can bring spare nodes in, and so restore the domains that a repair has lost. */
    if (result != PLACEMENT_OK && crew->memory.epoch > 0)
        return FTCKPT_ERR_FAULT;
    if (result != PLACEMENT_OK) {
        session->cannot_regroup = session->launch.faults > 0;
        return FTCKPT_ERR_SETTING;
    }
    if (session_is_leader(session) && memcmp(&before, placement, sizeof before) != 0)
        announce(session, placement);
    return FTCKPT_OK;
}
