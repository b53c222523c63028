#include "libftckpt/redundancy/exchange.h"

#include "common/crash.h"
#include "libftckpt/base/manager.h"
#include "libftckpt/store/pages.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

/*
 * How many rounds ahead of their computation the pieces are sent, and their receives are posted.
 * A network works meanwhile. On a host the receiver does the copying, so a late receive keeps its
 * one buffer in cache. A round's results may take as many rounds to arrive as its pieces.
 */
static const struct lead {
    size_t sends, receives;
} LEADS[] = {[REACH_HOST] = {4, 0}, [REACH_NETWORK] = {2, 1}};

enum {
    WINDOW = 8 /* rounds in flight: twice the longest lead */
};

static const size_t BYTES_BETWEEN_PAUSES = 1 << 20;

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
    syndrome_destroy(guard->syndrome);
    guard->syndrome = NULL;
    if (goal == PART_PARITY && !(guard->syndrome = syndrome_create(layout, guard->member)))
        return -1;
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
        if (layout_round_bytes(layout) > exchange->round_bytes)
            exchange->round_bytes = layout_round_bytes(layout);
    }
    return 0;
}

/* Inputs and results are different cells of a stripe, so their two rings share the buffers. */
static size_t ring_bytes(size_t slot_bytes, size_t rounds, enum reach reach)
{
    struct lead lead = LEADS[reach];
    size_t length = lead.sends > lead.receives ? lead.sends : lead.receives + 1;
    return slot_bytes * (rounds < length ? rounds : length);
}

static void find_cells(const struct exchange *exchange, const struct duty *duty, size_t round,
                       struct code_column *columns)
{
    const struct layout *layout = duty->guard->layout;
    struct lead lead = LEADS[exchange->reach];
    uint8_t *first = exchange->buffer + duty->buffer_offset;
    struct code_column results[CODE_MAX_COLUMNS];
    stripe_columns(layout, first + round % (lead.receives + 1) * exchange->slot_bytes, columns);
    stripe_columns(layout, first + round % lead.sends * exchange->slot_bytes, results);
    for (int column = 0; column < layout->columns; column++)
        for (int part = 0; part < PART_COUNT; part++)
            if (duty->stripe.writes[part][column])
                *column_part(&columns[column], part) = *column_part(&results[column], part);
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

void exchange_warm_up(struct exchange *exchange, const struct layout *expected, enum reach reach)
{
    size_t bytes = ring_bytes(stripe_buffer_bytes(expected), expected->group.rounds, reach);
    if (!group_is_copy(&expected->group) && bytes > exchange->buffer_bytes &&
        grow_buffer(exchange, bytes) == 0)
        memset(exchange->buffer, 0, bytes);
}

int exchange_plan(struct exchange *exchange, struct guards *guards, enum part goal,
                  enum reach reach, struct problem *problem)
{
    exchange_forget(exchange);
    exchange->guards = guards;
    exchange->reach = reach;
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
    size_t bytes = ring_bytes(exchange->slot_bytes, exchange->rounds, reach);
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
            add(&slot->others, team_send(team, memory + piece.offset, piece.bytes, peer,
                                         is_copy(duty) ? TAG_COPY : TAG_GATHER));
        if (duty->stripe.writes[part][duty->column])
            add(&slot->others, team_receive(team, memory + piece.offset, piece.bytes, peer,
                                            is_copy(duty) ? TAG_COPY : TAG_SCATTER));
    }
}

static void post_inputs(const struct duty *duty, size_t round, struct code_column *columns,
                        struct slot *slot, struct team *team)
{
    const struct layout *layout = duty->guard->layout;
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

/* Both ends post the messages of a tag by round and then by duty, which is what matches them. */
static void post_round(const struct exchange *exchange, size_t round, struct slot *slot,
                       struct team *team)
{
    for (size_t i = 0; i < exchange->duty_count; i++) {
        const struct duty *duty = &exchange->duties[i];
        if (!is_active(duty, round))
            continue;
        if (is_copy(duty))
            post_own(duty, round, rank_at(duty, 1 - duty->column), slot, team);
        else if (!owns(duty))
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

static void compute(const struct duty *duty, size_t round, struct code_column *columns,
                    struct slot *slot, struct team *team)
{
    const struct layout *layout = duty->guard->layout;
    use_own_cells(duty, round, &columns[duty->column]);
    if (duty->stripe.repair)
        code_repair_run(duty->stripe.repair, columns, layout->group.cell_bytes);
    else
        syndrome_encode(duty->guard->syndrome, &duty->stripe, round, columns);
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

typedef void (*owner_work_f)(const struct duty *duty, size_t round, struct code_column *columns,
                             struct slot *slot, struct team *team);

static void on_owned_stripes(owner_work_f work, const struct exchange *exchange, size_t round,
                             struct slot *slot, struct team *team)
{
    for (size_t i = 0; i < exchange->duty_count; i++) {
        const struct duty *duty = &exchange->duties[i];
        if (!owns(duty) || is_copy(duty) || !is_active(duty, round))
            continue;
        struct code_column columns[CODE_MAX_COLUMNS];
        find_cells(exchange, duty, round, columns);
        work(duty, round, columns, slot, team);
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

/* The round that a stage works on when it follows the sending by `delay` turns, if there is one. */
static bool round_at(const struct exchange *exchange, size_t turn, size_t delay, size_t *round)
{
    *round = turn - delay;
    return turn >= delay && *round < exchange->rounds;
}

int exchange_run(struct exchange *exchange, struct team *team, exchange_fill_f fill, void *context)
{
    struct slot slots[WINDOW];
    for (size_t i = 0; i < WINDOW; i++) {
        MPI_Request *requests = exchange->requests + 2 * i * exchange->requests_per_list;
        slots[i] = (struct slot){{requests, 0}, {requests + exchange->requests_per_list, 0}};
    }
    bool was_blocked = mapping_catch_faults();
    struct lead lead = LEADS[exchange->reach];
    size_t turns = exchange->rounds + 2 * lead.sends, unpaused_bytes = 0;
    for (size_t turn = 0, round; turn < turns && !team->broken; turn++) {
        if (round_at(exchange, turn, 2 * lead.sends, &round))
            retire_round(exchange, round, &slots[round % WINDOW], team);
        if (round_at(exchange, turn, lead.sends - lead.receives, &round))
            on_owned_stripes(post_inputs, exchange, round, &slots[round % WINDOW], team);
        if (round_at(exchange, turn, 0, &round)) {
            guards_each (guard, exchange->guards)
                if (fill && !guard_is_guest(guard))
                    fill(context,
                         layout_covered(guard->layout, guard->member, PART_DATA, round + 1));
            post_round(exchange, round, &slots[round % WINDOW], team);
            CRASH_POINT("exchange.posted");
        }
        if (round_at(exchange, turn, lead.sends, &round) &&
            !wait_for(&slots[round % WINDOW].inputs, team))
            on_owned_stripes(compute, exchange, round, &slots[round % WINDOW], team);
        unpaused_bytes += exchange->round_bytes;
        if (team->pause && unpaused_bytes >= BYTES_BETWEEN_PAUSES) {
            team->pause();
            unpaused_bytes = 0;
        }
    }
    for (size_t i = 0; i < WINDOW; i++) {
        wait_for(&slots[i].inputs, team);
        wait_for(&slots[i].others, team);
    }
    mapping_release_faults(was_blocked);
    return team_status(team);
}
