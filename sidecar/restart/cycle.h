/*
 * Follows a program that writes several names in a fixed order, with time between them. One pass
 * through the names is a cycle, and the files that are written together in it are a part. Times
 * are those of the files, in nanoseconds.
 */
#ifndef SIDECAR_RESTART_CYCLE_H
#define SIDECAR_RESTART_CYCLE_H

#include "sidecar/restart/listing.h"

struct total {
    guint count;
    int64_t bytes;
};

enum cycle_phase {
    CYCLE_NONE,
    CYCLE_FIRST, /* several parts, and no name has come again yet */
    CYCLE_END,
    CYCLE_MIDWAY,
};

struct cycle_place {
    enum cycle_phase phase;
    int64_t began_before, began, part_began, written_at;
    bool is_first;       /* of this launch */
    bool overwrites;     /* each cycle has the same paths */
    bool is_ordered;     /* at the end of a cycle that has come before */
    bool is_out_of_turn; /* the launch has begun with a later part of the set that was put back */
    bool has_new_part;   /* of which the set that was put back had nothing */
};

struct cycle;

/*
 * Names are compared by name_pattern() with `field`. `resumed` is the set that was put back, or
 * NULL.
 */
struct cycle *cycle_new(int field, const struct set *resumed);
void cycle_free(struct cycle *cycle);

/*
 * `changed` points to those of `files` that have changed since the last call, oldest first. If they
 * show that the first cycle was written close together, returns what it had. Else returns zeros.
 */
struct total cycle_note(struct cycle *cycle, const GArray *files, const GPtrArray *changed);

/* `taken` points to the files of a new set, oldest first. With `is_rest`, it adds to the last. */
void cycle_note_set(struct cycle *cycle, const GPtrArray *taken, bool is_rest);

struct cycle_place cycle_place(const struct cycle *cycle);

/* Whether all parts have been written as fully as last time, and amount to `least`. */
bool cycle_is_complete(const struct cycle *cycle, double quiet, struct total least);

#endif
