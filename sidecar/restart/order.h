/*
 * Finds loose parts: names that keep pace with each other, but are not written together and keep to
 * no cycle. Any set may have them from two checkpoints. A name that falls behind, as that of a mesh
 * does, is no such part. Names are compared without their numbers.
 */
#ifndef SIDECAR_RESTART_ORDER_H
#define SIDECAR_RESTART_ORDER_H

#include "sidecar/restart/listing.h"

struct order {
    GHashTable *names; /* of this launch */
    struct written_name *last;
    char *last_path;
    int64_t written_at, burst_began;
    double pause; /* the longest of the last sets, in nanoseconds */
    bool varies;  /* some name has been followed by two different ones */
    bool doubles; /* some name has come twice in a burst, and alone in another */
    int run;      /* of files with the last name, in this burst */
    int sets;

    /* From the start of the computation to its first sets; else NULL. */
    GArray *early;      /* each version of each file, oldest first */
    GArray *early_ends; /* where those of each order_note() end */
};

/* `resumed` is the set that was put back, or NULL. */
void order_begin(struct order *order, const struct set *resumed);
void order_clear(struct order *order);

/* `changed` points to files, oldest first. `pause` is as finder_pause() gives it. */
void order_note(struct order *order, const GPtrArray *changed, double pause);

/* How many files came before the computation's first gap of `limit` seconds; else G_MAXUINT. */
guint order_first_burst(const struct order *order, double limit);

/* Marks a set that has just been found, if it has loose parts. */
void order_describe(struct order *order, struct set *set, double pause);

#endif
