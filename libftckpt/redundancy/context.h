/* All that rebuilding, verifying and moving a checkpoint need to know of a rank. */
#ifndef LIBFTCKPT_REDUNDANCY_CONTEXT_H
#define LIBFTCKPT_REDUNDANCY_CONTEXT_H

#include "libftckpt/redundancy/exchange.h"
#include "libftckpt/store/store.h"

/* It owns nothing. */
struct redundancy {
    struct comm *comm; /* all ranks that hold data or parity */
    int rank;
    bool has_data; /* false on a rank that only holds parity */
    struct store *store;
    struct group_views *views; /* the current groups */
    struct exchange *exchange;
    enum locality locality;
};

#endif
