/*
 * When a rank moves to another host, its directory stays behind. The first rank on each host looks
 * after such directories, and sends their files to the ranks that they belong to.
 */
#ifndef LIBFTCKPT_REDUNDANCY_STRAYS_H
#define LIBFTCKPT_REDUNDANCY_STRAYS_H

#include "libftckpt/core/session.h"

/* Local. Every rank must have marked its own store with `holder`, in case DIR is a shared one. */
int strays_open(struct strays *strays, uint64_t holder, double patience, struct problem *problem);
void strays_close(struct strays *strays);

/* For when a later checkpoint has made them useless. */
void strays_erase(struct strays *strays);

/* Collective. Copies all stray extents of the generation into their ranks' stores. */
int strays_bring_home(struct strays *strays, struct generation generation, struct problem *problem);

#endif
