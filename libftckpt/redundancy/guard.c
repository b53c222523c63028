#include "libftckpt/redundancy/guard.h"

#include "libftckpt/store/checksum.h"

#include <stdlib.h>
#include <string.h>

int guards_add(struct guards *guards, const struct group *group, int rank)
{
    int member = group_find(group, rank);
    if (member < 0)
        return 0;
    struct guard *items = reallocarray(guards->items, (size_t)guards->count + 1, sizeof *items);
    if (!items)
        return -1;
    guards->items = items;
    struct layout *layout = layout_create(group);
    if (!layout)
        return -1;
    items[guards->count++] = (struct guard){.layout = layout, .member = member};
    return 0;
}

void guards_clear(struct guards *guards)
{
    guards_each (guard, guards) {
        syndrome_destroy(guard->syndrome);
        layout_destroy(guard->layout);
    }
    free(guards->items);
    *guards = (struct guards){0};
}

int guards_share(struct guards *guards, struct team *team, guard_entry_f entry)
{
    guards_each (guard, guards) {
        MPI_Request *request = guard->requests;
        size_t own_bytes, bytes;
        const void *own = entry(guard, guard->member, &own_bytes);
        for (int member = 0; member < (int)guard->layout->group.count; member++) {
            if (member == guard->member)
                continue;
            int rank = guard_member(guard, member)->rank;
            void *theirs = entry(guard, member, &bytes);
            *request++ = team_receive(team, theirs, bytes, rank, TAG_SHARE);
            *request++ = team_send(team, own, own_bytes, rank, TAG_SHARE);
        }
    }
    guards_each (guard, guards)
        team_wait(team, guard->requests, 2 * ((size_t)guard->layout->group.count - 1));
    return team_status(team);
}

static void *member_entry(struct guard *guard, int member, size_t *bytes)
{
    *bytes = sizeof(struct group_member);
    return guard_member(guard, member);
}

int guards_share_members(struct guards *guards, struct team *team, uint64_t bytes, uint64_t digest)
{
    guards_each (guard, guards) {
        if (guard_is_guest(guard))
            continue;
        guard_member(guard, guard->member)->bytes = bytes;
        guard_member(guard, guard->member)->digest = digest;
    }
    return guards_share(guards, team, member_entry);
}

static void *seal_entry(struct guard *guard, int member, size_t *bytes)
{
    *bytes = sizeof guard->seals[member];
    return &guard->seals[member];
}

static int compare_ranks(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

static int fail_check(const struct group *group, struct problem *problem)
{
    int ranks[CODE_MAX_COLUMNS];
    struct problem list;
    for (uint32_t i = 0; i < group->count; i++)
        ranks[i] = group->members[i].rank;
    qsort(ranks, group->count, sizeof *ranks, compare_ranks);
    return fail(problem, FTCKPT_ERR_STORE,
                "the %s of ranks %s does not match the data: memory or the network has changed "
                "bytes on the way",
                group_is_copy(group) ? "copy" : "parity",
                error_list_ranks(ranks, group->count, &list));
}

int guards_check(struct guards *guards, struct team *team, uint64_t digest, struct problem *problem)
{
    guards_each (guard, guards) {
        uint64_t own = guard_is_guest(guard) ? 0 : digest;
        guard->seals[guard->member].digest = own;
        /* The digest is in the share, so that it too is checked on its way. */
        guard->seals[guard->member].share = own ^ syndrome_share(guard->syndrome, &guard->holdings);
    }
    int code = guards_share(guards, team, seal_entry);
    guards_each (guard, guards) {
        uint64_t sum = 0;
        for (int member = 0; member < (int)guard->layout->group.count; member++) {
            guard_member(guard, member)->digest = guard->seals[member].digest;
            sum ^= guard->seals[member].digest ^ guard->seals[member].share;
        }
        if (!code && sum != 0)
            code = fail_check(&guard->layout->group, problem);
    }
    return code;
}

bool guard_piece_changed(const struct guard *guard, size_t round, int stripe, int column)
{
    if (!guard->changed)
        return true;
    struct piece piece = layout_piece(guard->layout, round, stripe, column, PART_DATA);
    if (piece.bytes == 0)
        return false;
    size_t member = (size_t)layout_member(guard->layout, stripe, column);
    size_t first = piece.offset / CHECKSUM_BLOCK;
    return memchr(guard->changed + member * guard->changed_stride + first, 1,
                  checksum_block_count(piece.offset + piece.bytes) - first) != NULL;
}

bool guard_stripe_changed(const struct guard *guard, size_t round, int stripe)
{
    for (int column = 0; column < guard->layout->columns; column++)
        if (guard_piece_changed(guard, round, stripe, column))
            return true;
    return false;
}

int guard_seal_parity(const struct guard *guard, const struct extent_header *data,
                      struct problem *problem)
{
    const struct group *group = &guard->layout->group;
    struct extent_header header = *data;
    header.part = PART_PARITY;
    header.group = *group;
    header.bytes = guard_parity_bytes(guard);
    header.digest = checksum_digest(guard->target->sums, header.bytes);
    return store_status(extent_seal(guard->target, &header, problem));
}
