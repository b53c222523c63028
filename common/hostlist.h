/* Lists of names as Slurm writes them, "n[01-04,07],login", and of numbers, "0-3,7". */
#ifndef COMMON_HOSTLIST_H
#define COMMON_HOSTLIST_H

#include "common/problem.h"

#include <stddef.h>

enum {
    HOSTLIST_MAX_NAMES = 1 << 20, /* in one text */
    HOSTLIST_MAX_NAME = 255,      /* bytes in one name */
};

/* Return 0 to go on. `name` is valid only during the call. */
typedef int (*hostlist_visit_f)(const char *name, void *arg, struct problem *problem);

/*
 * Visits each name in the order written, repeats included. Commas and white space separate
 * entries. An entry may hold several brackets, of which the leftmost varies slowest, and text after
 * them, as in "n[1-2]:4". A text that is malformed or too large is refused before the first visit.
 * Returns 0, or -1 if it was refused or a visit failed.
 */
int hostlist_each(const char *text, hostlist_visit_f visit, void *arg, struct problem *problem);

/* For a reader of many lists: counts a name in `named`, and fails past HOSTLIST_MAX_NAMES. */
int hostlist_tally(size_t *named, struct problem *problem);

/* All the names, ending with NULL, in one block for free(). `count` may be NULL. */
char **hostlist_expand(const char *text, size_t *count, struct problem *problem);

/* The inverse of hostlist_expand, so the order is kept. For free(); NULL if out of memory. */
char *hostlist_fold(const char *const *names, size_t count);

/* Orders "n2" before "n10". */
int hostlist_compare(const char *a, const char *b);

/*
 * Writes ascending numbers as "0-3,7", ending with "..." after the last whole range that fits.
 * `size` is at least 8. Returns `text`.
 */
char *hostlist_fold_numbers(const int *numbers, size_t count, char *text, size_t size);

#endif
