/* What real programs do besides computing, for tests/programs/workload. Each habit checks itself.
 */
#ifndef TESTS_PROGRAMS_HABITS_H
#define TESTS_PROGRAMS_HABITS_H

#include <mpi.h>
#include <stdbool.h>
#include <stdint.h>

/* Takes the names of workload.h, with commas between. False if one is unknown. */
bool habits_choose(const char *names);

int habits_thread_level(void);

/* The sessions before the workload's own. Returns an exit status. */
int habits_run_earlier_sessions(MPI_Comm comm, bool use_init);

/* Before the restore. */
void habits_set_up(MPI_Comm comm);

/* After it, and in each step. `chain` is the workload's as it begins `step`. */
void habits_begin(int64_t step, bool restored);
void habits_step(int64_t step, uint64_t chain);

#endif
