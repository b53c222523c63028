/* A job of the chaos campaign, drawn from a seed. */
#ifndef TESTS_SCENARIOS_CHAOS_DRAW_H
#define TESTS_SCENARIOS_CHAOS_DRAW_H

#include <glib.h>
#include <stdbool.h>

enum {
    CHAOS_BURSTS = 6,
    CHAOS_SPARE_HOSTS = 3
};

struct chaos_job {
    GRand *random;
    int ranks;
    int hosts; /* that the ranks fill; 0 for this host alone */
    int tolerance;
    bool has_spares, lean, grows, durable;
    const char *command;
};

struct chaos_job chaos_draw(guint32 seed);

static inline int chaos_below(const struct chaos_job *job, int limit)
{
    return g_rand_int_range(job->random, 0, limit);
}

#endif
