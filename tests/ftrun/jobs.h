/* What the scenarios of ftrun share. */
#ifndef TESTS_FTRUN_JOBS_H
#define TESTS_FTRUN_JOBS_H

#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <jansson.h>

/* On this host, with its stores in the test's directory. */
#define FTRUN "ftrun --store store --events events --interval 5steps "

/* The same without ftrun, as the job "j". */
#define PLAIN_MPIRUN                                                                               \
    "env FTCKPT_STORE=$PWD/store FTCKPT_JOB=j FTCKPT_INTERVAL=5steps "                             \
    "OMPI_MCA_mpi_yield_when_idle=1 PRTE_MCA_rmaps_default_mapping_policy=:oversubscribe "         \
    "OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_pml=ob1 "                                        \
    "OMPI_MCA_btl=^ofi,uct,openib " MPIRUN_PATH

/* Holds at steps 10, 20 and 30 until open_gate. */
#define GATED "workload --steps 40 --gates 10"

/* What `misbehave` prints on four ranks. */
#define SUM_OF_FOUR "sum 880\n"

void open_gate(int step);
void open_gates(void);

/* Waits until the job has reached the gate that many times, and ftrun knows of its checkpoint. */
void await_gate(const struct process *job, int step, int times);

/* The line that GATED ends with on so many ranks. */
const char *result_without_faults(int ranks);

/* Opens the gates and waits for the end: status 0, and that line. */
void assert_same_result(struct process *job, int ranks);

/* Runs `misbehave` on four ranks: it must say `message`, recover on that rung, and end well. */
struct process assert_recovers(const char *arguments, const char *rung, const char *message);

/* The events of that name in the file "events", as an array. */
json_t *read_events(const char *name);
int count_events(const char *name);

/* A field of one of them, as text; empty if there is none. A negative index counts from the end. */
const char *event_field(const char *name, int index, const char *key);

int count_occurrences(const char *text, const char *part);

/* The processes of this test's jobs whose command has that name, or all with NULL; ends with 0. */
const pid_t *find_processes(const char *name);

/* No process, no store, no record, and no file of MPI's. */
void assert_nothing_left(void);

#endif
