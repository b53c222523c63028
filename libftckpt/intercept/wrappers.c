#include "libftckpt/intercept/wrappers.h"

#include "libftckpt/base/sidecar.h"
#include "libftckpt/base/waits.h"
#include "libftckpt/intercept/hdf5_calls.h"
#include "libftckpt/intercept/overrides.h"
#include "libftckpt/intercept/redirect.h"
#include "libftckpt/intercept/world.h"

#include <stdlib.h>
#include <string.h>

struct call {
    struct call_name name;
    enum {
        CALL_LOCAL,
        CALL_STARTS, /* returns a request */
        CALL_POLLS,
        CALL_WAITS
    } kind;
    bool collective;
    bool hides_faults; /* MPI-IO and one-sided calls may return as if all were well */
};

static _Thread_local struct {
    const struct call *call;
    int (*on_return)(const char *call, int result);
} thread;

static struct redirection redirection;

static void enter_call(const struct call *call, MPI_Comm comm)
{
    thread.call = call;
    if (call->kind == CALL_LOCAL)
        return;
    if (comm != MPI_COMM_NULL)
        world_note_use(comm, call->name.text, call->collective);
    wait_begin(&call->name);
}

static void track_request(int result, const MPI_Request *request)
{
    if (result == MPI_SUCCESS)
        world_track(*request);
}

/* `found` is the flag or the count that a poll gives. */
static int leave_call(const struct call *call, int result, const int *found)
{
    bool in_vain = call->kind == CALL_POLLS && !(result == MPI_SUCCESS && found && *found);
    if (in_vain || call->hides_faults)
        world_look_for_fault(call->hides_faults);
    if (call->kind != CALL_LOCAL)
        wait_end(in_vain ? WAIT_POLLED : call->kind == CALL_STARTS ? WAIT_NOTHING : WAIT_COMPLETED);
    thread.call = NULL;
    int (*action)(const char *, int) = thread.on_return;
    if (action) {
        thread.on_return = NULL;
        result = action(call->name.text, result);
    }
    return result;
}

#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include "libftckpt/intercept/wrappers.inc"

void wrappers_install(void)
{
    if (!redirect_calls(WRAPPERS, sizeof WRAPPERS / sizeof *WRAPPERS, &redirection))
        return;
    sidecar_page->tracks_mpi = redirection.rewritten > 0 && !redirection.refused[0];
    hdf5_calls_install();
}

void wrappers_install_for_files(void)
{
    static struct redirect files[sizeof WRAPPERS / sizeof *WRAPPERS];
    static size_t count;
    static struct redirection own;
    for (size_t i = 0; !own.loads && i < sizeof WRAPPERS / sizeof *WRAPPERS; i++)
        if (strncmp(WRAPPERS[i].name, "PMPI_File_", 10) == 0)
            files[count++] = WRAPPERS[i];
    if (redirect_calls(files, count, &own))
        hdf5_calls_install();
}

bool wrappers_are_complete(struct problem *why)
{
    redirection.missed[0] = '\0';
    wrappers_install();
    if (redirection.refused[0])
        problem_describe(why, "the MPI calls of %s cannot be intercepted", redirection.refused);
    else if (redirection.rewritten == 0)
        problem_describe(why, "no MPI call of the program can be intercepted");
    else if (redirection.missed[0])
        problem_describe(why, "the MPI calls of %s, which was just loaded, were not intercepted",
                         redirection.missed);
    else
        return true;
    return false;
}

const char *wrappers_current_call(void)
{
    return thread.call ? thread.call->name.text : NULL;
}

void wrappers_on_return(int (*action)(const char *call, int result))
{
    thread.on_return = action;
}

/* A start-up can hang before it gets to the library, or learn what a spare must not know. */
__attribute__((constructor)) static void install_early(void)
{
    struct launch_info launch;
    if ((sidecar_attach(&launch, NULL) == 0 && sidecar_is_present()) || getenv("FTCKPT_SPARES"))
        wrappers_install();
    else
        wrappers_install_for_files();
}
