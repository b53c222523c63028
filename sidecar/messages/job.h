/*
 * What ftrun, the job's modules and the sidecars say to each other. A launch is one run of mpirun,
 * numbered from 1. A process is a rank of its MPI_COMM_WORLD, whichever rank of the job it plays.
 *
 * From a sidecar; each has {launch, process}:
 *   greeting        {pid, launcher}: its child, which leads a process group, and its parent
 *   rank.progress   {rank, pid, step, phases, gap, wait}: a step or the like; at most once a tick.
 *                   `gap` is its longest step, and `wait` its longest wait in MPI in the start-up
 *   rank.note       {count}, and a struct status_note as payload
 *   rank.exit       {ending, code, rank, phase, step, committed, committed_step, meant}
 *   rank.evidence   {survey, phase, activity, still, quiet, lasted, expected, resident, call}
 *
 * From a node or a group:
 *   rank.exit       {launch, process, ending, first}: a sidecar vanished; `first` if before all
 *                   others there, whose own reports may still have overtaken this one
 *   job.progress    {launch, step, phases, gap, wait}: the largest of each below, and all phases
 *   job.answer      {request, error, ...}: to a request below; {working} asks for more time
 *
 * From ftrun:
 *   job.orders      {launch, halt, checkpoint}: all that is wanted now. Earlier launches must end
 *   job.kill        {launch, process}
 *   job.signal      {launch, signal, unless_managed}: the latter spares ranks that use the library
 *   job.survey      {launch, survey, deserted}: the latter if a worker has exited early, long ago
 *
 * Requests, from ftrun; each has {request}, and may be repeated:
 *   job.prepare     {discard}; answered with {cores, machine, ranks, warning}
 *   job.domains     {domains}: {host: its failure domain}; a host that is not named is its own
 *   job.discard
 *   job.evacuate    {hosts}: {rank: where its store must go}
 *
 * Each module takes the configuration {store, job, scratch, tick, keep}, the paths escaped with
 * g_strescape, and does not start without it.
 */
#ifndef SIDECAR_MESSAGES_JOB_H
#define SIDECAR_MESSAGES_JOB_H

#include <signal.h>
#include <stdbool.h>

enum {
    SIGNAL_UNKNOWN = -1
};

static inline bool signal_is_crash(int number)
{
    return number == SIGSEGV || number == SIGBUS || number == SIGILL || number == SIGFPE ||
           number == SIGABRT || number == SIGTRAP || number == SIGSYS;
}

enum ending {
    ENDING_EXITED,    /* code: its status */
    ENDING_SIGNALLED, /* code: the signal, or SIGNAL_UNKNOWN */
    ENDING_ORDERED,   /* by ftrun */
    ENDING_DISMISSED, /* by mpirun, which is ending the launch */
    ENDING_ORPHANED,  /* mpirun, or its daemon on that host, has died */
    ENDING_VANISHED,  /* its sidecar was killed */
};

/* What a rank is seen to do between two steps. */
enum activity {
    ACTIVITY_UNKNOWN, /* it does not use the library, so its MPI calls cannot be seen */
    ACTIVITY_STOPPED,
    ACTIVITY_HUNG,          /* by --inject */
    ACTIVITY_ASLEEP,        /* or blocked in the kernel */
    ACTIVITY_BUSY,          /* running outside MPI, on any thread or child */
    ACTIVITY_TRANSFERRING,  /* reading or writing */
    ACTIVITY_COMMUNICATING, /* its MPI calls complete */
    ACTIVITY_IN_MPI,        /* in one call, or in a loop of tests that find nothing */
    ACTIVITY_COUNT
};

/* No rank is ended for sleeping less than this, unless the user asks for it. */
#define SLEEP_SECONDS 1800.0

/* In the scratch directory of a node: its failure domain, for the sidecars to hand on. */
#define SCRATCH_DOMAIN "domain"

/* Each word of the rank's command begins with this, so that mpirun finds no option or ":" in it. */
#define COMMAND_MARK '+'

#endif
