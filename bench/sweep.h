/* Every combination of the rank counts, sizes, group sizes and schemes on a command line. */
#ifndef BENCH_SWEEP_H
#define BENCH_SWEEP_H

#include "bench/measure.h"

struct sweep {
    /* The defaults, set by the command. */
    const char *default_schemes;
    int repeat;

    struct site site;
    char *plot_path;
    GArray *experiments;
};

/* Parses the shared options and `entries`. Groups too small for their scheme are left out. */
int sweep_parse(struct sweep *sweep, char **argv, const char *summary, const GOptionEntry *entries,
                struct report *report, struct problem *problem);
void sweep_clear(struct sweep *sweep);

#define auto_sweep __attribute__((cleanup(sweep_clear))) struct sweep

/* Starts a row with "scheme", "ranks", "size", "bytes" and, if there are groups, "group". */
json_t *sweep_row(struct table *table, const struct experiment *experiment);

#endif
