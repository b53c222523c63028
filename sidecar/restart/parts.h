/*
 * Names that a program writes in turn may be whole checkpoints, or parts of one. The writes cannot
 * tell which, so only the end of a cycle is sure to be whole. This says where in the cycle a set
 * lies. Any number in the names may count parts or steps, so there is a cycle for each.
 */
#ifndef SIDECAR_RESTART_PARTS_H
#define SIDECAR_RESTART_PARTS_H

#include "sidecar/restart/cycle.h"

enum {
    /* So many sets of a first cycle include the ones before. After that, the names count steps. */
    MOST_FIRST_PARTS = 9,
    CYCLES = 5, /* one without numbers, and one for each of the last four */
};

/* All zeros for a program that is known to save at once. */
struct parts {
    struct cycle *cycles[CYCLES];
    int sets;
    bool is_young;    /* the computation is in its first cycles, or may be */
    bool was_resumed; /* from a set that may be a part */
};

void parts_begin(struct parts *parts, const struct set *resumed);
void parts_clear(struct parts *parts);

/* See cycle.h for these. */
struct total parts_note(struct parts *parts, const GArray *files, const GPtrArray *changed);
bool parts_are_complete(const struct parts *parts, double quiet, struct total least);

/* When the names last began anew, so that no older file is of this set. Else INT64_MIN. */
int64_t parts_cycle_began(const struct parts *parts);

/* Whether the names so far may all be parts of a first checkpoint. */
bool parts_may_follow(const struct parts *parts);

/*
 * Whether the set that was put back has turned out to lack a part. That waits for the end of the
 * cycle, or of the program, since a new part that becomes a set can be put on trial instead.
 */
bool parts_were_missing(const struct parts *parts, bool is_final);

/* Adds the earlier parts to a set that has just been found, and fills in what it says of them. */
void parts_describe(struct parts *parts, struct set *set, bool is_rest);

#endif
