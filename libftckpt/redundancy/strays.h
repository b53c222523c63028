/*
 * When a rank moves to another host, its directory stays behind. The first rank on each host looks
 * after such directories, and sends their files to the ranks that they belong to.
 */
#ifndef LIBFTCKPT_REDUNDANCY_STRAYS_H
#define LIBFTCKPT_REDUNDANCY_STRAYS_H

#include "libftckpt/redundancy/context.h"

/* Directories on this host of ranks that now run elsewhere. */
struct strays {
    struct store **stores;
    int *roles;
    int count;
};

void strays_close(struct strays *strays);

/* For when a later checkpoint has made them useless. */
void strays_erase(struct strays *strays);

/* Collective. Copies all stray extents of the generation into their ranks' stores. */
int strays_bring_home(const struct redundancy *context, struct strays *strays,
                      struct generation generation, struct problem *problem);

#endif
