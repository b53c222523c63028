#include "libftckpt/ulfm/hazards.h"

#include "libftckpt/intercept/overrides.h"
#include "libftckpt/intercept/wrappers.h"
#include "libftckpt/ompi/faults.h"
#include "libftckpt/ompi/handles.h"
#include "libftckpt/ulfm/open_files.h"
#include "libftckpt/ulfm/threads.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <string.h>

static struct {
    pthread_t body_thread;
    int openmp_level;
    atomic_ullong notes;
    struct problem lasting; /* the first of them */
} hazards;

/* It also counts regions with a team of one, which omp_in_parallel does not. */
static int openmp_level(void)
{
    int (*level)(void) = (int (*)(void))dlsym(RTLD_DEFAULT, "omp_get_level");
    return level ? level() : 0;
}

void hazards_begin(void)
{
    hazards.body_thread = pthread_self();
    hazards.openmp_level = openmp_level();
    overrides_forget_idup();
    threads_watch();
}

void hazards_note(const char *format, ...)
{
    if (hazards.notes++ > 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(hazards.lasting.text, sizeof hazards.lasting.text, format, arguments);
    va_end(arguments);
}

bool hazards_forbid_leaving(const char *call, struct problem *hazard)
{
    if (!call)
        problem_describe(hazard, "the fault met an MPI call that was not intercepted");
    else if (openmp_level() >
             (pthread_equal(pthread_self(), hazards.body_thread) ? hazards.openmp_level : 0))
        problem_describe(hazard, "the fault met %s inside an OpenMP parallel region", call);
    else if (!pthread_equal(pthread_self(), hazards.body_thread))
        problem_describe(hazard, "the fault met %s on another thread than the body's", call);
    else
        return false;
    return true;
}

static bool is_unprotected(const char *call)
{
    return strncmp(call, "MPI_File_", 9) == 0 || strncmp(call, "MPI_Win_", 8) == 0;
}

bool hazards_forbid_repair(const char *call, struct problem *hazard)
{
    if (ompi_find_open_object(hazard) || !wrappers_are_complete(hazard) ||
        threads_share_mpi(hazard))
        return true;
    if (hazards.notes > 0)
        *hazard = hazards.lasting;
    else if (is_unprotected(call))
        problem_describe(hazard, "the fault met %s, which Open MPI cannot recover from", call);
    else if (ompi_can_lose_id(call) || overrides_saw_idup())
        problem_describe(hazard,
                         "a message in flight could not be stopped, since %s was making a "
                         "communicator",
                         ompi_can_lose_id(call) ? call : "MPI_Comm_idup");
    else
        return false;
    return true;
}

bool hazards_forbid_restart(const char *store, struct problem *hazard)
{
    return threads_remain(hazard) || open_files_remain(store, hazard);
}
