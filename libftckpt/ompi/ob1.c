#include "libftckpt/ompi/ob1.h"

#include "libftckpt/ompi/fence.h"

#include <dlfcn.h>
#include <mpi.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

typedef void (*death_hook_f)(MPI_Comm comm, int rank, bool remote);

static struct {
    death_hook_f next_hook;
    int (*progress)(void);
    int (*set_event_flag)(int flag);
    int (*prepare_send)(const void *, size_t, MPI_Datatype, int, int, int, MPI_Comm, MPI_Request *);
    bool paused;
} drain;

/*
 * Open MPI 5.0.8 to 5.0.11: above mpi_add_procs_cutoff, a communicator has no record of a peer
 * until it is used, and a peer without one counts as alive for ever. An agreement then waits for
 * it. So we prepare a send to the dead rank, which makes the record, and never start it.
 */
static void make_peer_known(MPI_Comm comm, int rank)
{
    enum {
        STANDARD_MODE = 4
    };
    MPI_Request request;
    if (drain.prepare_send(NULL, 0, MPI_BYTE, rank, 0, STANDARD_MODE, comm, &request) == 0)
        PMPI_Request_free(&request);
}

/* MPI would refuse the question for one that is being built or freed. */
static bool is_intercommunicator(MPI_Comm comm)
{
    bool *checks = dlsym(RTLD_DEFAULT, "ompi_mpi_param_check"), was_on = checks && *checks;
    int is_inter = 1;
    if (was_on)
        *checks = false;
    PMPI_Comm_test_inter(comm, &is_inter);
    if (was_on)
        *checks = true;
    return is_inter;
}

/* With the event loop off, since this is called from it. */
static void drain_shared_memory(MPI_Comm comm, int rank, bool remote)
{
    enum {
        MOST_PASSES = 64
    };
    ompi_fence_lost_nodes(); /* before the dead rank's requests are cancelled */
    if (drain.prepare_send && (remote || !is_intercommunicator(comm)))
        make_peer_known(comm, rank);
    if (drain.next_hook)
        drain.next_hook(comm, rank, remote);
    if (drain.paused)
        return;
    int flag = drain.set_event_flag(0);
    for (int pass = 0; pass < MOST_PASSES && drain.progress() > 0; pass++)
        continue;
    drain.set_event_flag(flag);
}

/*
 * Open MPI 5.0.8 to 5.0.11: news of a death can overtake the dead rank's last acknowledgement,
 * which still lies in shared memory. ob1 then cancels the send, and when it reads the
 * acknowledgement it crashes, or aborts with "Send error after request freed". So we have it read
 * shared memory first, from the hook that Open MPI calls when it learns of a death.
 */
void ompi_drain_at_deaths(void)
{
    death_hook_f *hook = dlsym(RTLD_DEFAULT, "ompi_rank_failure_cbfunc");
    drain.progress = (int (*)(void))dlsym(RTLD_DEFAULT, "opal_progress");
    drain.set_event_flag = (int (*)(int))dlsym(RTLD_DEFAULT, "opal_progress_set_event_flag");
    if (!hook || !drain.progress || !drain.set_event_flag || *hook == drain_shared_memory)
        return;
    const uint32_t *cutoff = dlsym(RTLD_DEFAULT, "ompi_add_procs_cutoff");
    int size;
    PMPI_Comm_size(MPI_COMM_WORLD, &size);
    if (cutoff && (uint32_t)size >= *cutoff)
        drain.prepare_send =
            (__typeof__(drain.prepare_send))dlsym(RTLD_DEFAULT, "mca_pml_ob1_isend_init");
    drain.next_hook = *hook;
    *hook = drain_shared_memory;
}

/*
 * Open MPI 5.0.8 to 5.0.11: an agreement that brings news of a death calls the hook with its lock
 * held. A message for the next agreement that is read then is put aside in a buffer that overwrites
 * its value with a pointer. As a communicator's id, that makes the table of ids fill all memory.
 */
void ompi_pause_draining(bool paused)
{
    drain.paused = paused;
}

/*
 * Open MPI 5.0.8 to 5.0.11: ob1 keeps one request for all blocking sends. If the receiver of a long
 * message dies, that request still has the rest of it scheduled, and the next long send waits
 * behind that for ever. So we take the request away, and ob1 allocates another.
 *
 * With MPI_THREAD_MULTIPLE the request has gone back to the top of a free list, perhaps under a few
 * others of the same collective. Persistent sends that are never started or freed take those out.
 */
void ompi_retire_send_request(void)
{
    enum {
        TOP_OF_FREE_LIST = 8
    };
    int level;
    PMPI_Query_thread(&level);
    MPI_Request taken;
    for (int i = 0; level == MPI_THREAD_MULTIPLE && i < TOP_OF_FREE_LIST; i++)
        PMPI_Send_init(NULL, 0, MPI_BYTE, 0, 0, MPI_COMM_SELF, &taken);
    void **cached = dlsym(RTLD_DEFAULT, "mca_pml_ob1_sendreq");
    if (cached)
        *cached = NULL;
}
