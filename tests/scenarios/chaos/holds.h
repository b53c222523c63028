/* The crash points of common/crash.h, and holding processes at them; see trigger.c. */
#ifndef TESTS_SCENARIOS_CHAOS_HOLDS_H
#define TESTS_SCENARIOS_CHAOS_HOLDS_H

#include <glib.h>
#include <stdbool.h>

/* The names that are compiled into a file of the build directory. */
GPtrArray *points_in_file(const char *path);

/* Those of the stages named, such as "rebuild regroup", with the exchange's where they use it. */
GPtrArray *points_of(const char *stages);

/* `rank` can also be one of these. */
enum {
    EVERY_RANK = -10,
    SUPERVISOR = -11 /* ftrun or a daemon, whichever has the point */
};

void hold_at(const char *point, int rank);

/*
 * Returns the program or rank that stands there, or NULL if the job has healed without getting
 * there. For every rank, it waits for as many as can come without the first going on.
 */
const char *hold_await(const char *point, int rank, bool may_miss);

/* Lets those go that are still alive. */
void hold_release(const char *point, int rank);

#endif
