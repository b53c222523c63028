#include "libftckpt/redundancy/rescue.h"

#include "common/crash.h"
#include "libftckpt/redundancy/patch.h"
#include "libftckpt/store/checksum.h"

#include <stdlib.h>
#include <string.h>

/* A parity extent that some rank still holds. On the wire, the used part of its group follows. */
struct listing {
    int64_t holder;
    uint64_t tag;
};

struct rescue {
    const struct redundancy *context;
    const struct extent_header *generation;
    int *lost; /* the ranks that lack their data, ascending */
    size_t lost_count;
    bool *claimed; /* for each of those: a group rebuilds it in this pass */
    uint8_t *wire;
    const struct listing **listings; /* into `wire`, those of a group together */
    size_t listing_count;
    struct problem *problem;
};

static const struct group *group_of(const struct listing *listing)
{
    return (const struct group *)(listing + 1);
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int compare_listings(const void *a, const void *b)
{
    const struct listing *x = *(const struct listing *const *)a;
    const struct listing *y = *(const struct listing *const *)b;
    return x->tag != y->tag ? (x->tag < y->tag ? -1 : 1) : (x > y) - (x < y);
}

/* The place of a member in `lost`, or -1 if the group lacks none of its data. */
static ptrdiff_t lost_index(const struct rescue *rescue, const struct group_member *member)
{
    const int *found = bsearch(&member->rank, rescue->lost, rescue->lost_count,
                               sizeof *rescue->lost, compare_ranks);
    return found && !member->guest ? found - rescue->lost : -1;
}

static int find_lost(struct rescue *rescue, int code)
{
    bool lacks = rescue->context->has_data &&
                 !store_find_data(rescue->context->store, rescue->generation->generation);
    void *lost;
    size_t bytes;
    code = team_gather(rescue->context->team, code, &rescue->context->rank, lacks ? sizeof(int) : 0,
                       &lost, &bytes, rescue->problem);
    free(rescue->lost);
    rescue->lost = lost;
    rescue->lost_count = bytes / sizeof(int);
    return code;
}

static bool can_help(const struct rescue *rescue, const struct extent *extent, bool even_damaged)
{
    const struct group *group = &extent->header.group;
    struct generation generation = rescue->generation->generation;
    if (extent->part != PART_PARITY || !(extent_holds(extent, generation) ||
                                         (even_damaged && extent_needs_repair(extent, generation))))
        return false;
    bool helps = false;
    for (uint32_t i = 0; i < group->count; i++) {
        if (group->members[i].rank < 0 || group->members[i].rank >= rescue->context->team->size)
            return false;
        helps |= lost_index(rescue, &group->members[i]) >= 0;
    }
    return helps;
}

static int index_listings(struct rescue *rescue, size_t bytes)
{
    rescue->listings = calloc(bytes / sizeof(struct listing) + 1, sizeof *rescue->listings);
    if (!rescue->listings)
        return fail_memory(rescue->problem);
    for (size_t at = 0; at < bytes;) {
        const struct listing *listing = (const struct listing *)(rescue->wire + at);
        rescue->listings[rescue->listing_count++] = listing;
        at += sizeof *listing + group_used_bytes(group_of(listing));
    }
    qsort(rescue->listings, rescue->listing_count, sizeof *rescue->listings, compare_listings);
    return FTCKPT_OK;
}

static int gather_listings(struct rescue *rescue, bool even_damaged)
{
    free(rescue->wire);
    free(rescue->listings);
    rescue->listings = NULL;
    rescue->listing_count = 0;
    size_t count = 0, bytes = 0, total;
    for (const struct extent *extent = rescue->context->store->extents; extent;
         extent = extent->next)
        count++;
    uint8_t *mine = calloc(count + 1, sizeof(struct listing) + sizeof(struct group));
    for (const struct extent *extent = rescue->context->store->extents; mine && extent;
         extent = extent->next) {
        if (!can_help(rescue, extent, even_damaged))
            continue;
        const struct group *group = &extent->header.group;
        *(struct listing *)(mine + bytes) =
            (struct listing){rescue->context->rank, group_tag(group)};
        memcpy(mine + bytes + sizeof(struct listing), group, group_used_bytes(group));
        bytes += sizeof(struct listing) + group_used_bytes(group);
    }
    void *wire;
    int code = team_gather(rescue->context->team, mine ? FTCKPT_OK : fail_memory(rescue->problem),
                           mine, bytes, &wire, &total, rescue->problem);
    free(mine);
    rescue->wire = wire;
    return code ? code
                : team_agree(rescue->context->team, index_listings(rescue, total), rescue->problem);
}

/* False if the group has nothing to rebuild, or another has been given one of its ranks. */
static bool find_holdings(const struct rescue *rescue, const struct layout *layout, size_t first,
                          size_t end, struct holdings *holdings)
{
    const struct group *group = &layout->group;
    bool needed = false;
    for (int member = 0; member < (int)group->count; member++) {
        ptrdiff_t index = lost_index(rescue, &group->members[member]);
        if (index >= 0 && rescue->claimed[index])
            return false;
        needed |= holdings->missing[PART_DATA][member] = index >= 0;
        holdings->missing[PART_PARITY][member] = true;
    }
    for (size_t i = first; i < end; i++) {
        int member = group_find(group, (int)rescue->listings[i]->holder);
        if (member >= 0)
            holdings->missing[PART_PARITY][member] = false;
    }
    return needed;
}

static int consider_group(struct rescue *rescue, size_t first, size_t end, struct guards *guards)
{
    struct group group = {0};
    struct holdings holdings = {0};
    const struct group *listed = group_of(rescue->listings[first]);
    memcpy(&group, listed, group_used_bytes(listed));
    struct layout *layout = layout_create(&group);
    if (!layout)
        return fail(rescue->problem, FTCKPT_ERR_STORE, "a stored group cannot be read");
    bool usable = find_holdings(rescue, layout, first, end, &holdings) &&
                  layout_can_repair(layout, &holdings);
    layout_destroy(layout);
    if (!usable)
        return FTCKPT_OK;

    for (uint32_t member = 0; member < group.count; member++)
        if (holdings.missing[PART_DATA][member])
            rescue->claimed[lost_index(rescue, &group.members[member])] = true;
    int before = guards->count;
    if (guards_add(guards, &group, rescue->context->rank) < 0)
        return fail_memory(rescue->problem);
    if (guards->count > before)
        guards->items[before].holdings = holdings;
    return FTCKPT_OK;
}

static int choose_groups(struct rescue *rescue, struct guards *guards)
{
    free(rescue->claimed);
    rescue->claimed = calloc(rescue->lost_count, sizeof *rescue->claimed);
    int code = rescue->claimed ? FTCKPT_OK : fail_memory(rescue->problem);
    for (size_t first = 0, end; !code && first < rescue->listing_count; first = end) {
        for (end = first; end < rescue->listing_count; end++)
            if (rescue->listings[end]->tag != rescue->listings[first]->tag)
                break;
        code = consider_group(rescue, first, end, guards);
    }
    return code;
}

static int attach_extents(const struct rescue *rescue, struct guard *guard)
{
    struct generation generation = rescue->generation->generation;
    size_t bytes = guard_member(guard, guard->member)->bytes;
    struct extent *data = store_find_data(rescue->context->store, generation);
    struct extent *parity =
        store_find_parity(rescue->context->store, generation, group_tag(&guard->layout->group));
    if (guard->holdings.missing[PART_DATA][guard->member]) {
        data = guard->target = store_take(rescue->context->store, PART_DATA, NULL, rescue->problem);
        guard->sums_target = true;
        if (!data || extent_reserve(data, bytes, rescue->problem) < 0)
            return FTCKPT_ERR_STORE;
        extent_blank(data);
        extent_trim(data, bytes);
    } else if ((bytes && (!data || data->header.bytes != bytes)) ||
               (parity && parity->header.bytes != guard_parity_bytes(guard))) {
        return fail(rescue->problem, FTCKPT_ERR_LOST, "the files of a group contradict each other");
    }
    guard->memory[PART_DATA] = data ? data->payload : NULL;
    guard->memory[PART_PARITY] = parity ? parity->payload : NULL;
    return FTCKPT_OK;
}

/* The digest that the group recorded is the proof. Bytes that miss it stay unsealed. */
static int seal_rebuilt(const struct rescue *rescue, const struct guard *guard)
{
    struct extent_header recorded = *rescue->generation;
    recorded.group = guard->layout->group;
    struct extent_header header = extent_header_of_member(&recorded, guard->member);
    if (checksum_digest(guard->target->sums, header.bytes) != header.digest)
        return FTCKPT_OK;
    return store_status(extent_seal(guard->target, &header, rescue->problem));
}

/* Repairs bad blocks first, so that only the files that are gone count against a code's limit. */
static int patch_damage(struct rescue *rescue)
{
    struct generation generation = rescue->generation->generation;
    int64_t any = false;
    for (const struct extent *extent = rescue->context->store->extents; extent;
         extent = extent->next)
        any |= extent_needs_repair(extent, generation);
    if (team_max(rescue->context->team, &any, 1) || !any)
        return team_status(rescue->context->team);
    int code = gather_listings(rescue, true);
    if (code)
        return code;
    struct guards guards = {0};
    for (size_t i = 0; !code && i < rescue->listing_count; i++) {
        if (i > 0 && rescue->listings[i]->tag == rescue->listings[i - 1]->tag)
            continue;
        struct group group = {0};
        const struct group *listed = group_of(rescue->listings[i]);
        memcpy(&group, listed, group_used_bytes(listed));
        if (guards_add(&guards, &group, rescue->context->rank) < 0)
            code = fail(rescue->problem, FTCKPT_ERR_STORE, "a stored group cannot be read");
    }
    code = patch_groups(rescue->context, &guards, generation, code, rescue->problem);
    guards_clear(&guards);
    return find_lost(rescue, code);
}

/* One exchange, for all the groups that can rebuild something now. */
static int run_pass(struct rescue *rescue)
{
    struct team *team = rescue->context->team;
    struct guards guards = {0};
    int code = choose_groups(rescue, &guards);
    guards_each (guard, &guards)
        code = code ? code : attach_extents(rescue, guard);
    code = code ? code
                : exchange_plan(rescue->context->exchange, &guards, PART_DATA,
                                rescue->context->reach, rescue->problem);
    CRASH_POINT("rebuild.blanked");
    code = team_agree(team, code, rescue->problem);
    code = code ? code : exchange_run(rescue->context->exchange, team, NULL, NULL);
    CRASH_POINT("rebuild.exchanged");
    guards_each (guard, &guards) {
        if (!guard->target)
            continue;
        guard->target->taken = false;
        code = code ? code : seal_rebuilt(rescue, guard);
    }
    CRASH_POINT("rebuild.sealed");
    exchange_forget(rescue->context->exchange);
    guards_clear(&guards);
    return find_lost(rescue, code);
}

int rescue_generation(const struct redundancy *context, const struct extent_header *generation,
                      struct problem *lost, struct problem *problem)
{
    struct rescue state = {.context = context, .generation = generation, .problem = problem};
    int code = find_lost(&state, FTCKPT_OK);
    error_list_ranks(state.lost, state.lost_count, lost);
    size_t first_count = state.lost_count;
    if (!code && state.lost_count > 0)
        code = patch_damage(&state);
    if (!code && state.lost_count > 0)
        code = gather_listings(&state, false);
    /* Groups of two rank maps may be left, and what one rebuilds can complete another. */
    for (size_t before = SIZE_MAX; !code && state.lost_count > 0;) {
        if (state.lost_count == before) {
            code = fail(problem, FTCKPT_ERR_LOST,
                        "the data of rank%s %s is lost or damaged, and too little is left to "
                        "rebuild it",
                        first_count > 1 ? "s" : "", lost->text);
            break;
        }
        before = state.lost_count;
        code = run_pass(&state);
    }
    free(state.lost);
    free(state.claimed);
    free(state.wire);
    free(state.listings);
    return code;
}
