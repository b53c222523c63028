/*
 * Says when the files that a program has written are a whole set. Pure: it is given listings and
 * times. docs/restart-files.md has the rules. A file is "fresh" if it has changed since the last
 * whole set.
 */
#ifndef SIDECAR_RESTART_FINDER_H
#define SIDECAR_RESTART_FINDER_H

#include "sidecar/restart/listing.h"

struct look {
    double now;
    enum {
        LOOK_LISTED, /* only the files were looked at */
        LOOK_BUSY,   /* one of them is open for writing, or a rank is stopped or gone */
        LOOK_CLOSED,
        LOOK_FINAL, /* the program has saved and ended */
    } kind;
    double idle;        /* the longest that any rank has written nothing at all */
    double others_idle; /* the shortest, among all ranks but the first */
    double ran_after;   /* every rank has run since then */
    double beat_at;     /* when the program's output last grew */
};

enum finding {
    FOUND_NOTHING, /* no file is fresh */
    FOUND_CHANGE,  /* since the last look */
    FOUND_PART,
    FOUND_SET,
    FOUND_REST, /* the set that was put back has turned out to be only the first part of one */
};

struct finder;

/* With `names_are_alike`, any one name can be a whole set, whatever the last set was called. */
struct finder *finder_new(bool names_are_alike);
void finder_free(struct finder *finder);

/* From now on, names that are written in turn are never parts of one checkpoint. */
void finder_assume_no_parts(struct finder *finder);

/* Before each launch: what is there now, and the set that was put back, or NULL. */
void finder_begin(struct finder *finder, int ranks, const GArray *files, const struct set *resumed,
                  double now);

/* With FOUND_SET, gives the set without its generation and number. No file is fresh after it. */
enum finding finder_look(struct finder *finder, const GArray *files, const struct look *look,
                         struct set **set);

/* Why the last look found no set, as a clause. */
const char *finder_obstacle(const struct finder *finder);

/* The longest recent time between two changes; before the first, that since the launch. */
double finder_pause(const struct finder *finder, double now);

#endif
