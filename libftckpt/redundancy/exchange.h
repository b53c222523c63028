/*
 * The one engine that moves cells, for every scheme, to encode and to repair. In each round the
 * members send their pieces straight from the store to the stripes' owners. An owner computes while
 * they are in cache and sends the results straight into the stores that keep them.
 */
#ifndef LIBFTCKPT_REDUNDANCY_EXCHANGE_H
#define LIBFTCKPT_REDUNDANCY_EXCHANGE_H

#include "libftckpt/redundancy/guard.h"
#include "libftckpt/store/stripe.h"

/* Zero is a valid, empty state. Its buffer is kept from one plan to the next, to stay warm. */
struct exchange {
    struct duty *duties;
    size_t duty_count;
    struct guards *guards;
    enum reach reach;
    size_t rounds, round_bytes;
    MPI_Request *requests;
    size_t requests_per_list;
    uint8_t *buffer;
    size_t buffer_bytes, slot_bytes;
};

/* Makes the first `bytes` of this rank's data ready, just before they are sent. */
typedef void (*exchange_fill_f)(void *context, size_t bytes);

/* Touches the buffer that encoding by this layout will need. Not between a plan and its run. */
void exchange_warm_up(struct exchange *exchange, const struct layout *expected, enum reach reach);

/* Plans to produce the `goal` part wherever the guards' holdings miss it. No communication. */
int exchange_plan(struct exchange *exchange, struct guards *guards, enum part goal,
                  enum reach reach, struct problem *problem);

/* Can fail only by a fault. `fill` may be NULL. */
int exchange_run(struct exchange *exchange, struct team *team, exchange_fill_f fill, void *context);

/* Drops the plan, which must not outlive its guards. */
void exchange_forget(struct exchange *exchange);
void exchange_release(struct exchange *exchange);

#endif
