/* What can be done to the subject's processes and stores, from outside. */
#ifndef TESTS_SCENARIOS_CHAOS_HARM_H
#define TESTS_SCENARIOS_CHAOS_HARM_H

#include "tests/scenarios/chaos/subject.h"

/* These return false if there was nothing left to harm. */
bool harm_signal(struct resident victim, int number);
bool harm_wipe(struct resident rank); /* its store */
bool harm_lose(struct resident rank); /* its store, and its life in the same instant */
/* A byte in each of its files whose name matches the pattern. */
bool harm_flip(struct resident rank, const char *pattern, GRand *random);

/* Stops every rank, so that no repair can come between the next harms. Returns the census. */
GArray *harm_stop_ranks(void);
/* Kills every rank and spare in one instant. */
void harm_all_ranks(bool with_stores);

/* Kills ftrun, and waits until all that it started has ended. */
void harm_ftrun(void);

/* The directory of a living rank's store, as this process can reach it. */
const char *harm_store_path(struct resident rank);
/* The N of the host nN that a process runs on, or 0. */
int harm_host_of(struct resident resident);

#endif
