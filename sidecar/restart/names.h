/* What the names of restart files say about them. Pure. */
#ifndef SIDECAR_RESTART_NAMES_H
#define SIDECAR_RESTART_NAMES_H

#include <glib.h>
#include <stdbool.h>
#include <stdint.h>

/*
 * The first `length` bytes of a path, with '#' for each number, hash and letter that stands alone.
 * Files that follow one another have one family: "a.100" and "b.200" are "#.#". For g_free().
 */
char *name_family(const char *path, size_t length);

/*
 * The path with '#' for each hash, and each number but the one at `field`, which counts from the
 * last, from 1. `digits`, unless NULL, gets that one, or NULL. For g_free().
 */
char *name_pattern(const char *path, int field, const char **digits);

/* The files whose names differ in one and the same number. */
struct siblings {
    char *form;      /* their family, with '%' for that number */
    GArray *members; /* of guint, as given to siblings_add */
    uint64_t least, most;
    guint first; /* the member with the least number */
};

/* {a name with '%' for one number: struct siblings} */
GHashTable *siblings_new(void);

/* Adds a file once for each number in its path. */
void siblings_add(GHashTable *table, const char *path, guint member);

/* Whether there is exactly one for each rank, counted from 0 or from 1. */
bool siblings_cover(const struct siblings *siblings, int ranks);

static inline GHashTable *new_strings(void)
{
    return g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
}

#endif
