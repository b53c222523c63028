#include "libftckpt/redundancy/exchange.h"

#include "common/crash.h"
#include "libftckpt/core/manager.h"
#include "libftckpt/store/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

enum {
    LAG = 1,    /* rounds posted ahead of the one being computed */
    WINDOW = 2, /* rounds in flight, above LAG. More would push the buffers out of cache */
};

/* A stripe in which this rank has a column. */
struct duty {
    struct guard *guard;
    struct stripe stripe;
    int column;
    size_t buffer_offset;
};

struct request_list {
    MPI_Request *items;
    size_t count;
};

struct slot {
    uint8_t *buffer;
    struct request_list inputs; /* what must arrive before this rank computes */
    struct request_list others;
};

static bool owns(const struct duty *duty)
{
    return duty->column == duty->stripe.owner;
}

static bool is_copy(const struct duty *duty)
{
    return group_is_copy(&duty->guard->layout->group);
}

void exchange_forget(struct exchange *exchange)
{
    for (size_t i = 0; i < exchange->duty_count; i++)
        stripe_release(&exchange->duties[i].stripe);
    free(exchange->duties);
    free(exchange->requests);
    *exchange =
        (struct exchange){.buffer = exchange->buffer, .buffer_bytes = exchange->buffer_bytes};
}

void exchange_release(struct exchange *exchange)
{
    exchange_forget(exchange);
    free(exchange->buffer);
    *exchange = (struct exchange){0};
}

static int plan_guard(struct exchange *exchange, struct guard *guard, enum part goal)
{
    const struct layout *layout = guard->layout;
    int members = (int)layout->group.count;
    for (int index = 0; index < layout->stripes; index++) {
        struct duty *duty = &exchange->duties[exchange->duty_count];
        *duty = (struct duty){.guard = guard,
                              .column = (guard->member - index + members) % members,
                              .buffer_offset = exchange->slot_bytes};
        if (duty->column >= layout->columns)
            continue;
        if (stripe_plan(&duty->stripe, layout, index, &guard->holdings, goal) < 0)
            return -1;
        if (duty->stripe.owner < 0)
            continue;
        exchange->duty_count++;
        exchange->requests_per_list += PART_COUNT * (size_t)(owns(duty) ? layout->columns : 1);
        if (owns(duty) && !is_copy(duty))
            exchange->slot_bytes += stripe_buffer_bytes(layout);
        if (layout->group.rounds > exchange->rounds)
            exchange->rounds = layout->group.rounds;
    }
    return 0;
}

static size_t window_bytes(size_t slot_bytes, size_t rounds)
{
    return slot_bytes * (rounds < WINDOW ? rounds : WINDOW);
}

static int grow_buffer(struct exchange *exchange, size_t bytes)
{
    if (bytes <= exchange->buffer_bytes)
        return 0;
    size_t alignment = bytes < HUGE_PAGE_BYTES ? CODE_ALIGNMENT : HUGE_PAGE_BYTES;
    bytes = (bytes + alignment - 1) / alignment * alignment;
    free(exchange->buffer);
    exchange->buffer = aligned_alloc(alignment, bytes);
    exchange->buffer_bytes = exchange->buffer ? bytes : 0;
    if (exchange->buffer && alignment == HUGE_PAGE_BYTES)
        madvise(exchange->buffer, bytes, MADV_HUGEPAGE);
    return exchange->buffer ? 0 : -1;
}

void exchange_warm_up(struct exchange *exchange, const struct layout *expected)
{
    size_t bytes = window_bytes(stripe_buffer_bytes(expected), expected->group.rounds);
    if (!group_is_copy(&expected->group) && bytes > exchange->buffer_bytes &&
        grow_buffer(exchange, bytes) == 0)
        memset(exchange->buffer, 0, bytes);
}

int exchange_plan(struct exchange *exchange, struct guards *guards, enum part goal,
                  struct problem *problem)
{
    exchange_forget(exchange);
    exchange->guards = guards;
    size_t stripes = 1;
    guards_each (guard, guards)
        stripes += (size_t)guard->layout->stripes;
    exchange->duties = malloc(stripes * sizeof *exchange->duties);
    if (!exchange->duties)
        return fail_memory(problem);
    guards_each (guard, guards)
        if (plan_guard(exchange, guard, goal) < 0)
            return fail_memory(problem);
    exchange->requests = calloc(exchange->requests_per_list * 2 * WINDOW + 1, sizeof(MPI_Request));
    size_t bytes = window_bytes(exchange->slot_bytes, exchange->rounds);
    return exchange->requests && grow_buffer(exchange, bytes) == 0 ? FTCKPT_OK
                                                                   : fail_memory(problem);
}

static bool is_active(const struct duty *duty, size_t round)
{
    return round < duty->guard->layout->group.rounds &&
           guard_stripe_changed(duty->guard, round, duty->stripe.index);
}

static int rank_at(const struct duty *duty, int column)
{
    const struct guard *guard = duty->guard;
    return guard_member(guard, layout_member(guard->layout, duty->stripe.index, column))->rank;
}

/* A piece of data that has not changed counts as zeros, and does not travel. */
static struct piece piece_at(const struct duty *duty, size_t round, int column, enum part part)
{
    int stripe = duty->stripe.index;
    struct piece piece = layout_piece(duty->guard->layout, round, stripe, column, part);
    if (part == PART_DATA && !guard_piece_changed(duty->guard, round, stripe, column))
        piece.bytes = 0;
    return piece;
}

static void add(struct request_list *list, MPI_Request request)
{
    list->items[list->count++] = request;
}

/* Sends this rank's inputs to `peer`, and awaits its outputs from there. */
static void post_own(const struct duty *duty, size_t round, int peer, struct slot *slot,
                     struct team *team)
{
    for (int part = 0; part < PART_COUNT; part++) {
        struct piece piece = piece_at(duty, round, duty->column, part);
        if (piece.bytes == 0)
            continue;
        uint8_t *memory = duty->guard->memory[part];
        if (duty->stripe.reads[part][duty->column])
            add(&slot->others,
                team_send(team, memory + piece.offset, piece.bytes, peer, TAG_GATHER));
        if (duty->stripe.writes[part][duty->column])
            add(&slot->others, team_receive(team, memory + piece.offset, piece.bytes, peer,
                                            is_copy(duty) ? TAG_GATHER : TAG_SCATTER));
    }
}

static void post_inputs(const struct duty *duty, size_t round, struct slot *slot, struct team *team)
{
    const struct layout *layout = duty->guard->layout;
    struct code_column columns[CODE_MAX_COLUMNS];
    stripe_columns(layout, slot->buffer + duty->buffer_offset, columns);
    for (int column = 0; column < layout->columns; column++) {
        for (int part = 0; part < PART_COUNT; part++) {
            if (!duty->stripe.reads[part][column])
                continue;
            struct piece piece = piece_at(duty, round, column, part);
            uint8_t *cells = *column_part(&columns[column], part);
            memset(cells + piece.bytes, 0, piece.padded - piece.bytes);
            if (piece.bytes > 0 && column != duty->column)
                add(&slot->inputs,
                    team_receive(team, cells, piece.bytes, rank_at(duty, column), TAG_GATHER));
        }
    }
}

/* Both ends of every message post in this same order, which is what matches them. */
static void post(const struct exchange *exchange, size_t round, struct slot *slot,
                 struct team *team)
{
    for (size_t i = 0; i < exchange->duty_count; i++) {
        const struct duty *duty = &exchange->duties[i];
        if (!is_active(duty, round))
            continue;
        if (is_copy(duty))
            post_own(duty, round, rank_at(duty, 1 - duty->column), slot, team);
        else if (owns(duty))
            post_inputs(duty, round, slot, team);
        else
            post_own(duty, round, rank_at(duty, duty->stripe.owner), slot, team);
    }
}

/* The owner's own cells are used where they lie, unless they need padding. */
static void use_own_cells(const struct duty *duty, size_t round, struct code_column *own)
{
    for (int part = 0; part < PART_COUNT; part++) {
        struct piece piece = piece_at(duty, round, duty->column, part);
        bool used =
            duty->stripe.reads[part][duty->column] || duty->stripe.writes[part][duty->column];
        if (!used || piece.bytes == 0)
            continue;
        uint8_t *memory = duty->guard->memory[part] + piece.offset;
        if (piece.bytes == piece.padded)
            *column_part(own, part) = memory;
        else
            memcpy(*column_part(own, part), memory, piece.bytes);
    }
}

static void compute(const struct duty *duty, size_t round, struct slot *slot, struct team *team)
{
    const struct layout *layout = duty->guard->layout;
    struct code_column columns[CODE_MAX_COLUMNS];
    stripe_columns(layout, slot->buffer + duty->buffer_offset, columns);
    use_own_cells(duty, round, &columns[duty->column]);
    stripe_compute(&duty->stripe, columns);
    for (int column = 0; column < layout->columns; column++) {
        for (int part = 0; part < PART_COUNT; part++) {
            if (!duty->stripe.writes[part][column] || column == duty->column)
                continue;
            struct piece piece = piece_at(duty, round, column, part);
            if (piece.bytes > 0)
                add(&slot->others, team_send(team, *column_part(&columns[column], part),
                                             piece.bytes, rank_at(duty, column), TAG_SCATTER));
        }
    }
}

static int wait_for(struct request_list *list, struct team *team)
{
    int code = team_wait(team, list->items, list->count);
    list->count = 0;
    return code;
}

static void compute_round(const struct exchange *exchange, size_t round, struct slot *slot,
                          struct team *team)
{
    if (wait_for(&slot->inputs, team))
        return;
    for (size_t i = 0; i < exchange->duty_count; i++) {
        const struct duty *duty = &exchange->duties[i];
        if (owns(duty) && !is_copy(duty) && is_active(duty, round))
            compute(duty, round, slot, team);
    }
}

static void retire_round(const struct exchange *exchange, size_t round, struct slot *slot,
                         struct team *team)
{
    CRASH_POINT("exchange.computed");
    if (wait_for(&slot->others, team))
        return;
    guards_each (guard, exchange->guards) {
        if (!guard->target || !guard->sums_target)
            continue;
        enum part part = guard->target->part;
        extent_sum(guard->target, layout_covered(guard->layout, guard->member, part, round + 1),
                   layout_bytes(guard->layout, guard->member, part));
    }
    manager_beat();
}

int exchange_run(struct exchange *exchange, struct team *team, exchange_fill_f fill, void *context)
{
    struct slot slots[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        MPI_Request *requests = exchange->requests + 2 * i * exchange->requests_per_list;
        slots[i] =
            (struct slot){exchange->buffer ? exchange->buffer + i * exchange->slot_bytes : NULL,
                          {requests, 0},
                          {requests + exchange->requests_per_list, 0}};
    }
    size_t rounds = exchange->rounds;
    for (size_t round = 0; round < rounds + WINDOW && !team->broken; round++) {
        if (round >= WINDOW)
            retire_round(exchange, round - WINDOW, &slots[round % WINDOW], team);
        if (round < rounds) {
            guards_each (guard, exchange->guards)
                if (fill && !guard_is_guest(guard))
                    fill(context,
                         layout_covered(guard->layout, guard->member, PART_DATA, round + 1));
            post(exchange, round, &slots[round % WINDOW], team);
            CRASH_POINT("exchange.posted");
        }
        if (round + 1 > LAG && round - LAG < rounds)
            compute_round(exchange, round - LAG, &slots[(round - LAG) % WINDOW], team);
        if (team->pause)
            team->pause();
    }
    for (size_t i = 0; i < WINDOW; i++) {
        wait_for(&slots[i].inputs, team);
        wait_for(&slots[i].others, team);
    }
    return team_status(team);
}
