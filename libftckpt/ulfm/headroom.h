/* What a body did not defer leaks when it is left, and the body then allocates it all again. */
#ifndef LIBFTCKPT_ULFM_HEADROOM_H
#define LIBFTCKPT_ULFM_HEADROOM_H

#include "common/problem.h"

#include <stdint.h>

struct footprint {
    uint64_t address_space, resident; /* bytes; the second without shared memory */
};

struct footprint footprint_now(void);

/* Whether `ranks` processes here can each grow again as this one has since `before`. */
int headroom_check(struct footprint before, int ranks, struct problem *problem);

#endif
