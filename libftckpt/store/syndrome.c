#include "libftckpt/store/syndrome.h"

#include "codes/xor.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/remainder.h"

#include <stdlib.h>
#include <string.h>
#include <sys/param.h>

enum {
    STAGGER = 64,       /* column c is moved along by c times this */
    SLICE_BYTES = 16384 /* of each column: all of them must stay in cache after the encoding */
};

/*
 * Two small stripes, in which a cell has a lane for each real stripe. A lane is the remainder of
 * that cell's bytes in all rounds, one after the other. `found` has what is added, and `expected`
 * shares its data cells and gets the parity that follows from them.
 */
struct syndrome {
    const struct layout *layout;
    int member;
    uint64_t copy_digest;
    struct code_column found[CODE_MAX_COLUMNS], expected[CODE_MAX_COLUMNS];
    uint32_t seen_by_owner[CODE_MAX_COLUMNS]; /* for each stripe */
    size_t cell_bytes, bytes;
    uint8_t lanes[];
};

struct syndrome *syndrome_create(const struct layout *layout, int member)
{
    size_t cell_bytes = (size_t)layout->stripes * sizeof(uint32_t), bytes = 0;
    for (int column = 0; column < layout->columns; column++)
        bytes += cell_bytes * (size_t)(layout->cells[PART_DATA][column] +
                                       2 * layout->cells[PART_PARITY][column]);
    struct syndrome *syndrome = calloc(1, sizeof *syndrome + bytes);
    if (!syndrome)
        return NULL;
    syndrome->layout = layout;
    syndrome->member = member;
    syndrome->cell_bytes = cell_bytes;
    syndrome->bytes = bytes;
    uint8_t *next = syndrome->lanes;
    for (int column = 0; column < layout->columns; column++) {
        size_t parity_bytes = cell_bytes * (size_t)layout->cells[PART_PARITY][column];
        uint8_t *parity = next + cell_bytes * (size_t)layout->cells[PART_DATA][column];
        syndrome->found[column] = (struct code_column){next, parity};
        syndrome->expected[column] = (struct code_column){next, parity + parity_bytes};
        next = parity + 2 * parity_bytes;
    }
    return syndrome;
}

void syndrome_destroy(struct syndrome *syndrome)
{
    free(syndrome);
}

void syndrome_clear(struct syndrome *syndrome)
{
    syndrome->copy_digest = 0;
    memset(syndrome->seen_by_owner, 0, sizeof syndrome->seen_by_owner);
    memset(syndrome->lanes, 0, syndrome->bytes);
}

static uint32_t *lane(const struct syndrome *syndrome, uint8_t *cells, int row, int stripe)
{
    return (uint32_t *)(cells + (size_t)row * syndrome->cell_bytes) + stripe;
}

/* Walks over an extent's cells, in the order in which they are stored. */
static void add_cells(struct syndrome *syndrome, enum part part, struct remainder_walk *walk)
{
    const struct layout *layout = syndrome->layout;
    int members = (int)layout->group.count;
    for (size_t round = 0; round < layout->group.rounds; round++) {
        struct remainder_shift later_rounds;
        remainder_shift_init(&later_rounds,
                             (layout->group.rounds - 1 - round) * layout->group.cell_bytes);
        for (int column = 0; column < layout->columns; column++) {
            int stripe = (syndrome->member - column + members) % members;
            const struct code_column *found = &syndrome->found[column];
            for (int row = 0; stripe < layout->stripes && row < layout->cells[part][column]; row++)
                *lane(syndrome, part == PART_DATA ? found->data : found->parity, row, stripe) ^=
                    remainder_shift(&later_rounds, remainder_walk_next(walk));
        }
    }
}

void syndrome_add(struct syndrome *syndrome, enum part part, const struct extent *extent)
{
    const struct layout *layout = syndrome->layout;
    size_t bytes = layout_bytes(layout, syndrome->member, part);
    if (!extent || bytes == 0)
        return;
    if (group_is_copy(&layout->group)) {
        syndrome->copy_digest ^= checksum_digest(extent->sums, bytes);
        return;
    }
    struct remainder_walk walk;
    remainder_walk_begin(&walk, extent->payload, extent->sums, bytes, layout->group.cell_bytes);
    add_cells(syndrome, part, &walk);
}

void syndrome_add_base(struct syndrome *syndrome, enum part part, const struct extent *extent)
{
    /* The owners see only differences. Under XOR the new sums can be checked as they are. */
    if (!code_is_xor_only(syndrome->layout->code))
        syndrome_add(syndrome, part, extent);
}

/* Extends `sum` over a part of the XOR of the staggered columns. */
static uint32_t sum_staggered(const struct stripe *stripe, const struct code_column *columns,
                              size_t from, size_t to, uint32_t sum)
{
    const struct layout *layout = stripe->layout;
    _Alignas(CODE_ALIGNMENT) uint8_t mixed[SLICE_BYTES];
    void *buffers[CODE_MAX_COLUMNS + 1];
    int count = 0;
    bool at_edge = from < STAGGER * (size_t)layout->columns || to > layout->group.cell_bytes;
    if (at_edge)
        memset(mixed, 0, to - from);
    for (int column = 0; column < layout->columns; column++) {
        bool is_data = stripe->reads[PART_DATA][column];
        uint8_t *cell = is_data ? columns[column].data : columns[column].parity;
        size_t start = STAGGER * (size_t)column;
        size_t first = MAX(from, start), end = MIN(to, start + layout->group.cell_bytes);
        if (first >= end || (!is_data && !stripe->writes[PART_PARITY][column]))
            continue;
        if (at_edge)
            xor_into(mixed + (first - from), cell + (first - start), end - first);
        else
            buffers[count++] = cell + (first - start);
    }
    buffers[count] = mixed;
    if (count > 0)
        xor_cached(buffers, count, to - from);
    return remainder_extend(sum, mixed, to - from);
}

void syndrome_encode(struct syndrome *syndrome, const struct stripe *stripe, size_t round,
                     const struct code_column *columns)
{
    const struct layout *layout = syndrome->layout;
    size_t cell_bytes = layout->group.cell_bytes;
    if (code_is_xor_only(layout->code)) {
        code_encode(layout->code, columns, cell_bytes);
        return;
    }
    uint32_t sum = 0;
    for (size_t at = 0; at < cell_bytes; at += SLICE_BYTES) {
        size_t bytes = MIN(SLICE_BYTES, cell_bytes - at);
        struct code_column slice[CODE_MAX_COLUMNS];
        for (int column = 0; column < layout->columns; column++)
            slice[column] = layout->cells[PART_DATA][column] > 0
                                ? (struct code_column){.data = columns[column].data + at}
                                : (struct code_column){.parity = columns[column].parity + at};
        code_encode(layout->code, slice, bytes);
        sum = sum_staggered(stripe, columns, at, at + bytes, sum);
    }
    sum = sum_staggered(stripe, columns, cell_bytes, cell_bytes + STAGGER * (size_t)layout->columns,
                        sum);
    syndrome->seen_by_owner[stripe->index] ^=
        remainder_append_zeros(sum, (layout->group.rounds - 1 - round) * cell_bytes);
}

static uint64_t hash_linearly(uint64_t hash, uint32_t value)
{
    return ~checksum_record(~hash, &value, sizeof value);
}

static bool is_written(const struct layout *layout, const struct holdings *written, int stripe,
                       int column)
{
    return layout->cells[PART_PARITY][column] > 0 &&
           written->missing[PART_PARITY][layout_member(layout, stripe, column)];
}

static uint64_t hash_by_equations(const struct syndrome *syndrome, int stripe,
                                  const struct holdings *written, uint64_t hash)
{
    const struct layout *layout = syndrome->layout;
    for (int column = 0; column < layout->columns; column++) {
        int rows =
            is_written(layout, written, stripe, column) ? layout->cells[PART_PARITY][column] : 0;
        for (int row = 0; row < rows; row++)
            hash = hash_linearly(
                hash, *lane(syndrome, syndrome->found[column].parity, row, stripe) ^
                          *lane(syndrome, syndrome->expected[column].parity, row, stripe));
    }
    return hash;
}

static uint64_t hash_by_owner(const struct syndrome *syndrome, int stripe,
                              const struct holdings *written, uint64_t hash)
{
    const struct layout *layout = syndrome->layout;
    int members = (int)layout->group.count, own = (syndrome->member - stripe + members) % members;
    bool encoded = false;
    for (int column = 0; column < layout->columns; column++)
        encoded |= is_written(layout, written, stripe, column);
    uint32_t value = 0;
    if (own < layout->columns && layout->cells[PART_DATA][own] > 0)
        value = *lane(syndrome, syndrome->found[own].data, 0, stripe);
    else if (own < layout->columns && is_written(layout, written, stripe, own))
        value = *lane(syndrome, syndrome->found[own].parity, 0, stripe);
    value = remainder_append_zeros(value, STAGGER * (size_t)(layout->columns - own));
    return encoded ? hash_linearly(hash, value ^ syndrome->seen_by_owner[stripe]) : hash;
}

uint64_t syndrome_share(struct syndrome *syndrome, const struct holdings *written)
{
    const struct layout *layout = syndrome->layout;
    if (group_is_copy(&layout->group))
        return written->missing[PART_PARITY][1] ? syndrome->copy_digest : 0;
    if (code_is_xor_only(layout->code))
        code_encode(layout->code, syndrome->expected, syndrome->cell_bytes);
    uint64_t hash = 0;
    for (int stripe = 0; stripe < layout->stripes; stripe++)
        hash = code_is_xor_only(layout->code) ? hash_by_equations(syndrome, stripe, written, hash)
                                              : hash_by_owner(syndrome, stripe, written, hash);
    return hash;
}
