#include "libftckpt/injob/ulfm.h"

#ifdef HAVE_ULFM

#include "common/clock.h"
#include "libftckpt/injob/quarantine.h"

#include <mpi-ext.h>
#include <string.h>

/*
 * MPI has no call that lists communicators or requests. Open MPI's tables of Fortran handles serve:
 * every communicator has an entry, a request has one from MPI_Request_c2f until it is freed, and
 * an unused entry gives NULL. Both are filled from the bottom.
 */
enum {
    LONGEST_GAP = 16384,
    REMEMBERED = 1024
};

static const double SETTLE_PATIENCE = 20;

static MPI_Comm remembered[REMEMBERED];
static int half_built_key = MPI_KEYVAL_INVALID;
static _Thread_local MPI_Comm *split_result; /* while a split runs, its error handler included */

bool ulfm_is_on(void)
{
    int *enabled, found = 0;
    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &enabled, &found);
    return found && *enabled;
}

bool ulfm_is_fault(int mpi_error)
{
    int class;
    MPI_Error_class(mpi_error, &class);
    return class == MPIX_ERR_PROC_FAILED || class == MPIX_ERR_PROC_FAILED_PENDING ||
           class == MPIX_ERR_REVOKED;
}

bool ulfm_can_lose_id(const char *call)
{
    /* A plain split that fails keeps its half-built communicator, and so the id. */
    static const char *const prefixes[] = {
        "MPI_Comm_dup", "MPI_Comm_create",  "MPI_Comm_split_type",   "MPI_Cart_create",
        "MPI_Cart_sub", "MPI_Graph_create", "MPI_Dist_graph_create", "MPI_Intercomm_"};
    for (size_t i = 0; i < sizeof prefixes / sizeof prefixes[0]; i++)
        if (strncmp(call, prefixes[i], strlen(prefixes[i])) == 0)
            return true;
    return false;
}

void ulfm_revoke(MPI_Comm comm)
{
    PMPIX_Comm_revoke(comm);
}

int ulfm_shrink(MPI_Comm comm, MPI_Comm *survivors)
{
    int size, acknowledged, result = PMPIX_Comm_shrink(comm, survivors);
    PMPI_Comm_size(comm, &size);
    return result ? result : PMPIX_Comm_ack_failed(comm, size, &acknowledged);
}

bool ulfm_agree(MPI_Comm comm, bool fine)
{
    int flag = fine;
    return PMPIX_Comm_agree(comm, &flag) == MPI_SUCCESS && flag;
}

static void mark_half_built(void)
{
    if (split_result && *split_result && *split_result != MPI_COMM_NULL &&
        half_built_key != MPI_KEYVAL_INVALID)
        PMPI_Comm_set_attr(*split_result, half_built_key, NULL);
    split_result = NULL;
}

static bool is_half_built(MPI_Comm comm)
{
    void *unused;
    int found = 0;
    PMPI_Comm_get_attr(comm, half_built_key, &unused, &found);
    return found;
}

int ulfm_split(MPI_Comm comm, int colour, int key, MPI_Comm *part)
{
    if ((split_result = part))
        *part = MPI_COMM_NULL;
    int result = PMPI_Comm_split(comm, colour, key, part);
    if (result != MPI_SUCCESS)
        mark_half_built();
    split_result = NULL;
    return result;
}

void ulfm_remember_communicators(void)
{
    if (half_built_key == MPI_KEYVAL_INVALID)
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &half_built_key,
                                NULL);
    for (MPI_Fint handle = 0; handle < REMEMBERED; handle++)
        remembered[handle] = PMPI_Comm_f2c(handle);
}

bool ulfm_revoke_newer(void)
{
    bool all_held = true;
    mark_half_built();
    for (MPI_Fint handle = 0, last = 0; handle - last < LONGEST_GAP; handle++) {
        MPI_Comm comm = PMPI_Comm_f2c(handle);
        /* While an id is being agreed on, its entry holds a marker or a half-built communicator. */
        if ((size_t)comm < 4096)
            continue;
        last = handle;
        if (comm != MPI_COMM_NULL && (handle >= REMEMBERED || comm != remembered[handle]) &&
            !is_half_built(comm)) {
            all_held &= quarantine_hold(comm);
            PMPIX_Comm_revoke(comm);
        }
    }
    return all_held;
}

void ulfm_track(MPI_Request request)
{
    PMPI_Request_c2f(request);
}

bool ulfm_settle_requests(void)
{
    double deadline = clock_now() + SETTLE_PATIENCE;
    for (MPI_Fint handle = 0, last = 0; handle - last < LONGEST_GAP; handle++) {
        MPI_Request request;
        /* A matched receive refuses to be cancelled until it is whole or its sender is known dead.
         */
        for (int done = 0; !done && (request = PMPI_Request_f2c(handle));) {
            last = handle;
            PMPI_Request_get_status(request, &done, MPI_STATUS_IGNORE);
            if (!done && clock_now() > deadline)
                return false;
            if (!done && PMPI_Request_f2c(handle) == request)
                PMPI_Cancel(&request);
        }
    }
    return true;
}

#else

bool ulfm_is_on(void)
{
    return false;
}

bool ulfm_is_fault(int mpi_error)
{
    (void)mpi_error;
    return false;
}

bool ulfm_can_lose_id(const char *call)
{
    (void)call;
    return false;
}

void ulfm_revoke(MPI_Comm comm)
{
    (void)comm;
}

int ulfm_shrink(MPI_Comm comm, MPI_Comm *survivors)
{
    return PMPI_Comm_dup(comm, survivors);
}

bool ulfm_agree(MPI_Comm comm, bool fine)
{
    (void)comm;
    return fine;
}

int ulfm_split(MPI_Comm comm, int colour, int key, MPI_Comm *part)
{
    return PMPI_Comm_split(comm, colour, key, part);
}

void ulfm_remember_communicators(void)
{
}

bool ulfm_revoke_newer(void)
{
    return true;
}

void ulfm_track(MPI_Request request)
{
    (void)request;
}

bool ulfm_settle_requests(void)
{
    return true;
}

#endif
