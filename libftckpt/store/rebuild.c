#include "libftckpt/store/rebuild.h"

#include "libftckpt/store/checksum.h"
#include "libftckpt/store/store.h"
#include "libftckpt/store/stripe.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct rebuild {
    const char *directory, *job;
    struct generation generation;
    int rank;
    struct store *own;
    struct problem *problem;
};

struct sources {
    struct store *stores[CODE_MAX_COLUMNS];
    struct extent *extents[PART_COUNT][CODE_MAX_COLUMNS];
    struct holdings holdings;
};

static struct store *read_store(const struct rebuild *rebuild, int rank)
{
    char *path = store_path(rebuild->directory, rebuild->job, rank);
    struct store *store = path ? store_read(path, NULL) : NULL;
    free(path);
    return store;
}

static struct extent *find_sound(const struct store *store, struct generation generation,
                                 const struct group *group)
{
    while (store) {
        struct extent *extent = group ? store_find_parity(store, generation, group_tag(group))
                                      : store_find_data(store, generation);
        int verdict = extent ? extent_verify(extent, NULL, NULL) : -1;
        if (verdict <= 0)
            return verdict == 0 ? extent : NULL;
    }
    return NULL;
}

static void gather(const struct rebuild *rebuild, const struct layout *layout,
                   struct sources *sources)
{
    const struct group *group = &layout->group;
    for (int member = 0; member < (int)group->count; member++) {
        sources->stores[member] = read_store(rebuild, group->members[member].rank);
        for (int part = 0; part < PART_COUNT; part++) {
            size_t bytes = layout_bytes(layout, member, part);
            if (bytes == 0)
                continue;
            struct extent *extent = find_sound(sources->stores[member], rebuild->generation,
                                               part == PART_PARITY ? group : NULL);
            sources->extents[part][member] = extent;
            sources->holdings.missing[part][member] = !extent || extent->header.bytes != bytes;
        }
    }
}

static void repair_round(const struct stripe *stripe, size_t round, const struct sources *sources,
                         struct code_column *columns)
{
    const struct layout *layout = stripe->layout;
    for (int column = 0; column < layout->columns; column++) {
        for (int part = 0; part < PART_COUNT; part++) {
            if (!stripe->reads[part][column])
                continue;
            struct piece piece = layout_piece(layout, round, stripe->index, column, part);
            const struct extent *source =
                sources->extents[part][layout_member(layout, stripe->index, column)];
            uint8_t *cells = *column_part(&columns[column], part);
            if (piece.bytes > 0)
                memcpy(cells, source->payload + piece.offset, piece.bytes);
            memset(cells + piece.bytes, 0, piece.padded - piece.bytes);
        }
    }
    stripe_compute(stripe, columns);
}

static int repair(const struct layout *layout, const struct sources *sources, int member,
                  uint8_t *target)
{
    uint8_t *buffer = aligned_alloc(CODE_ALIGNMENT, stripe_buffer_bytes(layout));
    if (!buffer)
        return -1;
    struct code_column columns[CODE_MAX_COLUMNS];
    stripe_columns(layout, buffer, columns);
    int result = 0, count = (int)layout->group.count;
    for (int index = 0; result == 0 && index < layout->stripes; index++) {
        int column = (member - index + count) % count;
        if (column >= layout->columns || layout->cells[PART_DATA][column] == 0)
            continue;
        struct stripe stripe;
        result = stripe_plan(&stripe, layout, index, &sources->holdings, PART_DATA);
        for (size_t round = 0; result == 0 && round < layout->group.rounds; round++) {
            struct piece piece = layout_piece(layout, round, index, column, PART_DATA);
            if (piece.bytes == 0)
                break;
            repair_round(&stripe, round, sources, columns);
            memcpy(target + piece.offset, columns[column].data, piece.bytes);
        }
        stripe_release(&stripe);
    }
    free(buffer);
    return result;
}

/* 1 if rebuilt, 0 if this group cannot do it, or -1. */
static int write_rank(const struct rebuild *rebuild, const struct extent_header *parity,
                      const struct layout *layout, const struct sources *sources, int member)
{
    struct extent_header header = extent_header_of_member(parity, member);
    struct extent *target = store_take(rebuild->own, PART_DATA, NULL, rebuild->problem);
    if (!target || extent_reserve(target, header.bytes, rebuild->problem) < 0)
        return -1;
    extent_blank(target);
    extent_trim(target, header.bytes);
    target->taken = false;
    if (repair(layout, sources, member, target->payload) < 0)
        return problem_set(rebuild->problem, "out of memory");
    extent_sum(target, header.bytes, header.bytes);
    if (checksum_digest(target->sums, header.bytes) != header.digest)
        return 0;
    return extent_seal(target, &header, rebuild->problem) < 0 ? -1 : 1;
}

static int try_group(const struct rebuild *rebuild, const struct extent_header *parity)
{
    int member = group_find(&parity->group, rebuild->rank);
    if (member < 0 || parity->group.members[member].guest)
        return 0;
    struct layout *layout = layout_create(&parity->group);
    if (!layout)
        return 0;
    struct sources sources = {0};
    gather(rebuild, layout, &sources);
    int result = layout_can_repair(layout, &sources.holdings)
                     ? write_rank(rebuild, parity, layout, &sources, member)
                     : 0;
    for (uint32_t i = 0; i < layout->group.count; i++)
        store_close(sources.stores[i]);
    layout_destroy(layout);
    return result;
}

static int try_holders(const struct rebuild *rebuild)
{
    char job_path[PATH_MAX];
    snprintf(job_path, sizeof job_path, "%s/%s", rebuild->directory, rebuild->job);
    int *ranks, result = 0;
    int count = store_list_ranks(job_path, &ranks);
    for (int i = 0; result == 0 && i < count; i++) {
        struct store *store = read_store(rebuild, ranks[i]);
        for (const struct extent *extent = store ? store->extents : NULL; extent && result == 0;
             extent = extent->next)
            if (extent_holds(extent, rebuild->generation) && extent->part == PART_PARITY)
                result = try_group(rebuild, &extent->header);
        store_close(store);
    }
    free(ranks);
    if (result == 0)
        return problem_set(rebuild->problem, "too little is left of the group of rank %d",
                           rebuild->rank);
    return result;
}

int rebuild_rank(const char *directory, const char *job, struct generation generation, int rank,
                 struct problem *problem)
{
    char *path = store_path(directory, job, rank);
    if (!path)
        return problem_set(problem, "out of memory");
    struct rebuild rebuild = {directory, job, generation, rank, store_open(path, 0, problem),
                              problem};
    free(path);
    if (!rebuild.own)
        return -1;
    int result = find_sound(rebuild.own, generation, NULL) ? 0 : try_holders(&rebuild);
    store_close(rebuild.own);
    return result;
}
