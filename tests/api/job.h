/* Runs the examples and this folder's programs under ftrun. */
#ifndef TESTS_API_JOB_H
#define TESTS_API_JOB_H

#include "tests/support/process.h"
#include "tests/support/scratch.h"

enum recovery {
    BY_RELAUNCH,
    IN_JOB
};

/* `ftrun ARGUMENTS`, with a store and job records of the test's own. */
#define JOB_COMMAND(...)                                                                           \
    "env XDG_STATE_HOME=%s ftrun --store %s %s", scratch_dir(), scratch_path("store"),             \
        format_text(__VA_ARGS__)
#define job_start(...) process_start(JOB_COMMAND(__VA_ARGS__))
#define job_run(...) process_run(JOB_COMMAND(__VA_ARGS__))

/* The last line that begins with "result:". */
const char *job_result(const struct process *job);

/* Skips the test where the MPI cannot repair a job. */
void job_require(enum recovery recovery);

/* Runs on 4 ranks, loses rank 1 and its store at step 25, and checks how the job recovered. */
struct process job_with_loss(enum recovery recovery, const char *program);

/* The same, and compares the result with that of a run without faults. */
void job_check_recovery(enum recovery recovery, const char *program);

#endif
