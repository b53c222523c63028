#include "libftckpt/redundancy/regroup.h"

#include "common/crash.h"
#include "libftckpt/base/manager.h"

#include <string.h>

static const int ENCODE_ATTEMPTS = 3;

static struct extent *find_parity(const struct redundancy *context, const struct guard *guard,
                                  struct generation generation)
{
    for (struct extent *extent = context->store->extents; extent; extent = extent->next)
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

static int prepare(const struct redundancy *context, struct guard *guard,
                   struct generation generation, const struct extent *data, struct problem *problem)
{
    layout_fit(guard->layout, context->reach);
    size_t bytes = guard_parity_bytes(guard);
    guard->memory[PART_DATA] = data ? data->payload : NULL;
    if (bytes == 0 || find_parity(context, guard, generation))
        return FTCKPT_OK;
    guard->holdings.missing[PART_PARITY][guard->member] = true;
    guard->sums_target = true;
    guard->target = store_take(context->store, PART_PARITY, NULL, problem);
    if (!guard->target || extent_reserve(guard->target, bytes, problem) < 0)
        return FTCKPT_ERR_STORE;
    extent_blank(guard->target);
    extent_trim(guard->target, bytes);
    guard->memory[PART_PARITY] = guard->target->payload;
    return FTCKPT_OK;
}

static bool is_in_use(const struct redundancy *context, const struct extent *extent,
                      struct generation generation)
{
    guards_each (guard, context->guards)
        if (find_parity(context, guard, generation) == extent)
            return true;
    return extent == store_find_data(context->store, generation);
}

/* The data is whole, so parity that went wrong on its way is no reason to give up at once. */
static int encode_checked(const struct redundancy *context, const struct extent *data,
                          struct problem *problem)
{
    struct team *team = context->team;
    struct guards *guards = context->guards;
    for (int attempt = 1;; attempt++) {
        exchange_run(context->exchange, team, NULL, NULL);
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
        if (context->rank == 0)
            manager_say(NOTE_NOTICE, 0, "%s; encoding it again", problem->text);
        guards_each (guard, guards) {
            syndrome_clear(guard->syndrome);
            if (guard->target)
                extent_blank(guard->target);
        }
    }
}

int regroup_encode(const struct redundancy *context, const struct extent_header *generation,
                   struct problem *problem)
{
    struct team *team = context->team;
    struct guards *guards = context->guards;
    const struct extent *data = store_find_data(context->store, generation->generation);
    int code = guards_share_members(guards, team, data ? data->header.bytes : 0,
                                    data ? data->header.digest : 0);
    guards_each (guard, guards) {
        guard->holdings = (struct holdings){0};
        guard->target = NULL;
        code = code ? code : prepare(context, guard, generation->generation, data, problem);
    }
    CRASH_POINT("regroup.blanked");
    guards_share(guards, team, missing_parity_entry);
    code = code ? code
                : exchange_plan(context->exchange, guards, PART_PARITY, context->reach, problem);
    code = team_agree(team, code, problem);
    code = code ? code : encode_checked(context, data, problem);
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

    for (struct extent *extent = context->store->extents, *next; !code && extent; extent = next) {
        next = extent->next;
        if (!extent_holds(extent, generation->generation))
            continue;
        if (is_in_use(context, extent, generation->generation))
            extent_commit(extent, NULL);
        else
            store_drop(context->store, extent);
    }
    return code;
}
