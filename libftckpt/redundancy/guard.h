/* This rank's part in one group, and lists of such parts in an order that all members share. */
#ifndef LIBFTCKPT_REDUNDANCY_GUARD_H
#define LIBFTCKPT_REDUNDANCY_GUARD_H

#include "libftckpt/comm/team.h"
#include "libftckpt/store/syndrome.h"

struct guard {
    struct layout *layout;
    int member;
    MPI_Request requests[2 * CODE_MAX_COLUMNS];
    struct syndrome *syndrome; /* of the parity being encoded */
    struct {
        uint64_t digest, share;
    } seals[CODE_MAX_COLUMNS];
    struct report *reports[CODE_MAX_COLUMNS]; /* during a repair of blocks */

    /* For one exchange. All are borrowed. */
    struct holdings holdings;
    uint8_t *memory[PART_COUNT];
    struct extent *target; /* what the exchange writes on this rank, if anything */
    bool sums_target;      /* whether its sums are to follow the writing */
    /* Unless NULL, one flag per block of each member's data: only those blocks are sent. */
    uint8_t *changed;
    size_t changed_stride;
};

struct guards {
    struct guard *items;
    int count;
};

/* Adds the group if `rank` is in it. -1 if memory is short. */
int guards_add(struct guards *guards, const struct group *group, int rank);
void guards_clear(struct guards *guards);

#define guards_each(guard, guards)                                                                 \
    for (struct guard * (guard) = (guards)->items;                                                 \
         (guard) && (guard) < (guards)->items + (guards)->count; (guard)++)

static inline struct group_member *guard_member(const struct guard *guard, int member)
{
    return &guard->layout->group.members[member];
}

static inline bool guard_is_guest(const struct guard *guard)
{
    return guard_member(guard, guard->member)->guest;
}

static inline size_t guard_parity_bytes(const struct guard *guard)
{
    return layout_bytes(guard->layout, guard->member, PART_PARITY);
}

/* Where a member's entry of some table lies, and how large it is. */
typedef void *(*guard_entry_f)(struct guard *guard, int member, size_t *bytes);

/* Sends this rank's entry to the others in each group, and fills in theirs. */
int guards_share(struct guards *guards, struct team *team, guard_entry_f entry);

/* Tells the groups this rank's size and digest, and learns those of their members. */
int guards_share_members(struct guards *guards, struct team *team, uint64_t bytes, uint64_t digest);

/*
 * After an encoding, with all in the syndromes: tells the groups this rank's digest, learns those
 * of their members, and fails if a group's new parity does not belong to its data.
 */
int guards_check(struct guards *guards, struct team *team, uint64_t digest,
                 struct problem *problem);

bool guard_piece_changed(const struct guard *guard, size_t round, int stripe, int column);
bool guard_stripe_changed(const struct guard *guard, size_t round, int stripe);

/* Seals the parity in `target`, for the generation that `data` describes. */
int guard_seal_parity(const struct guard *guard, const struct extent_header *data,
                      struct problem *problem);

#endif
