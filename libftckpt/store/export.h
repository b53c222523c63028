/* Copying an extent to another file, with read and write alone. */
#ifndef LIBFTCKPT_STORE_EXPORT_H
#define LIBFTCKPT_STORE_EXPORT_H

#include "libftckpt/store/extent.h"

/*
 * Copies a sealed extent to `fd`, header last, as committed. Safe while its rank reuses or shrinks
 * the file: 0 for a sound copy, 1 if the source changed or is damaged, -1 if writing failed.
 * `proceed`, unless NULL, is asked between chunks, and false gives 1.
 */
int extent_export(const struct extent *extent, int fd, bool (*proceed)(void *), void *context,
                  struct problem *problem);

/* The same, but damage gives 0 too, and a copy that is marked: only a repair will read it. */
int extent_salvage(const struct extent *extent, int fd, bool (*proceed)(void *), void *context,
                   struct problem *problem);

#endif
