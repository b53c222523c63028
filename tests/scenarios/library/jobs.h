/* Jobs of tests/programs/workload, with their store in the test's scratch directory. */
#ifndef TESTS_SCENARIOS_LIBRARY_JOBS_H
#define TESTS_SCENARIOS_LIBRARY_JOBS_H

#include "libftckpt/store/store.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

/* Checkpoints every 10 steps, as the job "j". */
#define FTRUN "env XDG_STATE_HOME=$PWD/state ftrun --store $PWD/store --job j --interval 10steps "

/* The command line of plain mpirun for that job. `variables` may set others, or these. */
const char *plain_mpirun(const char *variables, int ranks);

/* The job ended well, with the result of a run without faults. */
void assert_result(struct process job, int ranks, int steps);

int count_of(const char *text, const char *part);

/* Leaves the stores of a job with checkpoints of steps 10 and 20, as a crash at step 25 would. */
void leave_checkpoints(const char *variables, int ranks, const char *arguments);

/* The file with the rank's data or parity of that step. */
const char *extent_path(int rank, enum part part, int64_t step);

void flip_byte(const char *path, off_t offset);

#endif
