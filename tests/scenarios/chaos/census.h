/* The processes that descend from this test, on whatever namespace host. No other is touched. */
#ifndef TESTS_SCENARIOS_CHAOS_CENSUS_H
#define TESTS_SCENARIOS_CHAOS_CENSUS_H

#include "common/status.h"

#include <glib.h>
#include <stdbool.h>
#include <sys/types.h>

enum {
    NO_RANK = -2
};

struct resident {
    pid_t pid, parent; /* pid 0 stands for none */
    char name[16];
    int rank; /* STATUS_SPARE, or NO_RANK unless it has called the library */
    enum status_phase phase;
    int64_t step, committed_step;
    unsigned long long started; /* in clock ticks */
};

#define census_each(each, census)                                                                  \
    for (struct resident * (each) = (struct resident *)(census)->data;                             \
         (each) < (struct resident *)(census)->data + (census)->len; (each)++)

/* From now on, orphans remain descendants. */
void census_begin(void);

/* An array of the living, as struct resident. */
GArray *census_take(void);

/* The youngest with that rank: one of an earlier launch may live on, on a host that is cut off. */
struct resident census_find_rank(int rank);
struct resident census_find_name(const char *name);
/* Its parent, or that of its wrapper script. */
pid_t census_sidecar_of(struct resident rank);

int census_count_spares(void);

/* Reads a rank's status page again. False if it has gone. */
bool census_refresh(struct resident *resident);

/* The text of /proc/PID/NAME, to be freed; empty if the process has gone. */
char *census_read(pid_t pid, const char *name);

#endif
