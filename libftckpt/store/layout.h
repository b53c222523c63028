/*
 * Where the cells of a group lie. The members' extents are cut into rounds. In each round a member
 * takes every column's place once, in as many stripes as there are members, so the stripes of all
 * rounds together cover each byte once.
 */
#ifndef LIBFTCKPT_STORE_LAYOUT_H
#define LIBFTCKPT_STORE_LAYOUT_H

#include "libftckpt/store/group.h"

enum part {
    PART_DATA,
    PART_PARITY,
    PART_COUNT
};

/* What lies between the members. */
enum locality {
    LOCALITY_HOST,
    LOCALITY_NETWORK
};

struct layout {
    struct group group;
    struct code *code;
    int columns;
    int stripes;
    int cells[PART_COUNT][CODE_MAX_COLUMNS];
    int cells_before[PART_COUNT][CODE_MAX_COLUMNS]; /* in the member's share of a round */
    int round_cells[PART_COUNT];
};

/* The data or the parity cells of one column of one stripe, in the extent of their member. */
struct piece {
    size_t offset;
    size_t bytes;  /* that the extent really has; the cells go on as zeros */
    size_t padded; /* with those zeros */
};

/* NULL if memory is short or the group is not one that we could have written. */
struct layout *layout_create(const struct group *group);
void layout_destroy(struct layout *layout);

/* Chooses the cell size and the rounds for the members' sizes, as now set in layout->group. */
void layout_fit(struct layout *layout, enum locality locality);

static inline int layout_member(const struct layout *layout, int stripe, int column)
{
    return (stripe + column) % (int)layout->group.count;
}

/* How much of a member's data one round covers. */
static inline size_t layout_round_bytes(const struct layout *layout)
{
    return (size_t)layout->round_cells[PART_DATA] * layout->group.cell_bytes;
}

/* The size of the member's extent, which is 0 where it holds no such part. */
size_t layout_bytes(const struct layout *layout, int member, enum part part);

/* How much of that extent the first `rounds` rounds cover. */
size_t layout_covered(const struct layout *layout, int member, enum part part, size_t rounds);

struct piece layout_piece(const struct layout *layout, size_t round, int stripe, int column,
                          enum part part);

/* What the members of a group still have. */
struct holdings {
    bool missing[PART_COUNT][CODE_MAX_COLUMNS];
};

/* Marks the stripe's unusable columns. False if none of its data is missing. */
bool layout_erasures(const struct layout *layout, const struct holdings *holdings, int stripe,
                     bool *erased);
bool layout_can_repair(const struct layout *layout, const struct holdings *holdings);

#endif
