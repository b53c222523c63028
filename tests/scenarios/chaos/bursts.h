/* The faults of the chaos campaign. Each burst begins with a healthy job. */
#ifndef TESTS_SCENARIOS_CHAOS_BURSTS_H
#define TESTS_SCENARIOS_CHAOS_BURSTS_H

#include <glib.h>
#include <stdbool.h>

/* Faults that the scheme covers. Returns when the job is healthy again. */
void burst_within_tolerance(void);

/* One loss more than that. False if the job stopped, as it must without a durable copy. */
bool burst_beyond_tolerance(void);

/* A line for each fault that found its mark, "KIND WHEN RUNG". The rung is given for
 * the death of a rank that a spare could safely have made good, and is "-" otherwise. */
const GPtrArray *bursts_landed(void);

#endif
