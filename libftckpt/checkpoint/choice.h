/* Which generation a recovery goes on from. The caller finds and restores the candidates. */
#ifndef LIBFTCKPT_CHECKPOINT_CHOICE_H
#define LIBFTCKPT_CHECKPOINT_CHOICE_H

#include "common/generation.h"
#include "libftckpt/base/error.h"

/* Of `best` and `other`, the newer that is not stale and lies before `ceiling` (none: no limit). */
struct generation choice_newer(struct generation best, struct generation other, uint64_t min_run,
                               struct generation ceiling);

struct choice {
    /* The newest committed generation before `ceiling`, or none. */
    int (*find)(void *context, struct generation ceiling, struct generation *candidate);
    /* Makes it whole. FTCKPT_ERR_LOST sends the search on to an older one. */
    int (*restore)(void *context, struct generation candidate, struct problem *problem);
    void *context;

    struct generation ceiling; /* the program has rejected this one, or none */
    struct generation avoid;   /* tried last of all */
    bool relaunch_finds_more;  /* a store is out of reach, which a relaunch would bring back */
    bool can_start_over;       /* a later session has the checkpoint that matters */
};

/*
 * Tries the generations from the newest down. On success, `fallback` says why a newer one was
 * passed over, or is empty. FTCKPT_FRESH if the program is to start from its beginning.
 */
int choice_make(const struct choice *choice, struct problem *fallback, struct problem *problem);

#endif
