#include "libftckpt/redundancy/regroup.h"

#include "common/crash.h"

#include <string.h>

static const int ENCODE_ATTEMPTS = 3;

static int keep_group(const struct group *group, void *guards)
{
    return guards_add(guards, group, session.crew.role);
}

static bool spans_domains(const struct crew *crew)
{
    for (int role = 1; role < crew->workers; role++)
        if (crew->domains[role] != crew->domains[0])
            return true;
    return false;
}

static void announce(const struct placement *placement)
{
    const char *unit = session.crew.memory.spans_domains ? "node" : "rank";
    const char *caveat = session.crew.memory.spans_domains
                             ? ""
                             : "; on a single host each rank is its own failure "
                               "domain, and losing the host loses all";
    const char *lean = session.settings.lean ? "; --lean keeps no older checkpoint" : "";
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

int regroup(bool recovering, struct problem *problem)
{
    const struct settings *settings = &session.settings;
    const struct crew *crew = &session.crew;
    session.crew.memory.spans_domains |= session.launch.domain || spans_domains(crew);
    struct placement_request request = {settings->scheme,
                                        settings->stride,
                                        settings->group_size,
                                        settings->parity,
                                        crew->workers,
                                        crew->keepers,
                                        session.crew.memory.spans_domains ? crew->domains : NULL};
    struct placement *placement = &session.crew.memory.placement, before = *placement;
    exchange_forget(&session.exchange);
    guards_clear(&session.guards);
    enum placement_result result =
        placement_visit(&request, placement, keep_group, &session.guards, problem);
    if (result == PLACEMENT_BAD_STRIDE && recovering) {
        if (session_is_leader())
            manager_say(NOTE_NOTICE, 0, "ranks have moved, so --stride %d no longer binds",
                        settings->stride);
        request.stride = 0;
        result = placement_visit(&request, placement, keep_group, &session.guards, problem);
    }
    if (result == PLACEMENT_NO_MEMORY)
        return fail_memory(problem);
    /* A relaunch can bring spare nodes in, and so restore the domains that a repair has lost. */
    if (result != PLACEMENT_OK && crew->memory.epoch > 0)
        return FTCKPT_ERR_FAULT;
    if (result != PLACEMENT_OK) {
        session.cannot_regroup = session.launch.faults > 0;
        return FTCKPT_ERR_SETTING;
    }
    if (session_is_leader() && memcmp(&before, placement, sizeof before) != 0)
        announce(placement);
    return FTCKPT_OK;
}

static struct extent *find_parity(const struct guard *guard, struct generation generation)
{
    for (struct extent *extent = session.store->extents; extent; extent = extent->next)
        if (extent_holds(extent, generation) && extent->part == PART_PARITY &&
            memcmp(&extent->header.group, &guard->layout->group, sizeof(struct group)) == 0)
            return extent;
    return NULL;
}

static void *missing_parity_entry(struct guard *guard, int member, size_t *bytes)
{
    *bytes = sizeof(bool);
    return &guard->holdings.missing[PART_PARITY][member];
}

static int prepare(struct guard *guard, struct generation generation, const struct extent *data,
                   struct problem *problem)
{
    layout_fit(guard->layout, session.crew.reach);
    size_t bytes = guard_parity_bytes(guard);
    guard->memory[PART_DATA] = data ? data->payload : NULL;
    if (bytes == 0 || find_parity(guard, generation))
        return FTCKPT_OK;
    guard->holdings.missing[PART_PARITY][guard->member] = true;
    guard->sums_target = true;
    guard->target = store_take(session.store, PART_PARITY, NULL, problem);
    if (!guard->target || extent_reserve(guard->target, bytes, problem) < 0)
        return FTCKPT_ERR_STORE;
    extent_blank(guard->target);
    extent_trim(guard->target, bytes);
    guard->memory[PART_PARITY] = guard->target->payload;
    return FTCKPT_OK;
}

static bool is_in_use(const struct extent *extent, struct generation generation)
{
    guards_each (guard, &session.guards)
        if (find_parity(guard, generation) == extent)
            return true;
    return extent == store_find_data(session.store, generation);
}

/* The data is whole, so parity that went wrong on its way is no reason to give up at once. */
static int encode_checked(const struct extent *data, struct problem *problem)
{
    struct team *team = &session.crew.team;
    struct guards *guards = &session.guards;
    for (int attempt = 1;; attempt++) {
        exchange_run(&session.exchange, team, NULL, NULL);
        bool was_blocked = mapping_catch_faults();
        guards_each (guard, guards) {
            if (team->broken ||
                !memchr(guard->holdings.missing[PART_PARITY], true, CODE_MAX_COLUMNS))
                continue;
            syndrome_add(guard->syndrome, PART_DATA, data);
            syndrome_add(guard->syndrome, PART_PARITY, guard->target);
        }
        mapping_release_faults(was_blocked);
        int code = guards_check(guards, team, data ? data->header.digest : 0, problem);
        code = team_agree(team, code, problem);
        if (code != FTCKPT_ERR_STORE || attempt == ENCODE_ATTEMPTS)
            return code;
        if (session_is_leader())
            manager_say(NOTE_NOTICE, 0, "%s; encoding it again", problem->text);
        guards_each (guard, guards) {
            syndrome_clear(guard->syndrome);
            if (guard->target)
                extent_blank(guard->target);
        }
    }
}

int regroup_encode(const struct extent_header *generation, struct problem *problem)
{
    struct team *team = &session.crew.team;
    struct guards *guards = &session.guards;
    const struct extent *data = store_find_data(session.store, generation->generation);
    int code = guards_share_members(guards, team, data ? data->header.bytes : 0,
                                    data ? data->header.digest : 0);
    guards_each (guard, guards) {
        guard->holdings = (struct holdings){0};
        guard->target = NULL;
        code = code ? code : prepare(guard, generation->generation, data, problem);
    }
    CRASH_POINT("regroup.blanked");
    guards_share(guards, team, missing_parity_entry);
    code = code
               ? code
               : exchange_plan(&session.exchange, guards, PART_PARITY, session.crew.reach, problem);
    code = team_agree(team, code, problem);
    code = code ? code : encode_checked(data, problem);
    CRASH_POINT("regroup.exchanged");
    guards_each (guard, guards) {
        if (!guard->target)
            continue;
        guard->target->taken = false;
        code = code ? code : guard_seal_parity(guard, generation, problem);
    }
    CRASH_POINT("regroup.sealed");
    code = team_agree(team, code, problem);
    CRASH_POINT("regroup.agreed");

    for (struct extent *extent = session.store->extents, *next; !code && extent; extent = next) {
        next = extent->next;
        if (!extent_holds(extent, generation->generation))
            continue;
        if (is_in_use(extent, generation->generation))
            extent_commit(extent, NULL);
        else
            store_drop(session.store, extent);
    }
    return code;
}
