#include "libftckpt/injob/ulfm.h"

#ifdef HAVE_ULFM

#include "common/clock.h"
#include "libftckpt/core/waits.h"
#include "libftckpt/injob/quarantine.h"

#include <mpi-ext.h>
#include <stdint.h>
#include <string.h>

/*
 * MPI has no call that lists communicators or requests. Open MPI's tables of Fortran handles serve:
 * every communicator has an entry, a request has one from MPI_Request_c2f until it is freed, and
 * an unused entry gives NULL. Both are filled from the bottom.
 */
enum {
    LONGEST_GAP = 16384
};

/* Past this, a relaunch is the quicker way. */
static const double SETTLE_PATIENCE = 1.5;

/* Attributes that are not copied. They mark communicators that a revoke must pass over. */
static int half_built_key = MPI_KEYVAL_INVALID, remembered_key = MPI_KEYVAL_INVALID;
static _Thread_local MPI_Comm *split_result; /* while a split runs, its error handler included */

bool ulfm_is_on(void)
{
    int *enabled, found = 0;
    PMPI_Comm_get_attr(MPI_COMM_WORLD, MPIX_FT, &enabled, &found);
    return found && *enabled;
}

/* MPI_SUCCESS if the communicator is whole, as far as this process knows. */
static int known_fault(MPI_Comm comm)
{
    int revoked = 0, dead = 0;
    MPI_Group failed;
    PMPIX_Comm_is_revoked(comm, &revoked);
    if (!revoked && PMPIX_Comm_get_failed(comm, &failed) == MPI_SUCCESS) {
        PMPI_Group_size(failed, &dead);
        PMPI_Group_free(&failed);
    }
    return revoked ? MPIX_ERR_REVOKED : dead ? MPIX_ERR_PROC_FAILED : MPI_SUCCESS;
}

/*
 * Open MPI 5.0.8 to 5.0.11: if the fault falls between two rounds of a nonblocking collective, such
 * as MPI_Ibarrier, the error is MPI_ERR_OTHER, and the program's handler would abort on it.
 */
bool ulfm_is_fault(MPI_Comm comm, int mpi_error)
{
    int class;
    MPI_Error_class(mpi_error, &class);
    if (class == MPI_ERR_OTHER || class == MPI_ERR_INTERN || class == MPI_ERR_UNKNOWN)
        return known_fault(comm) != MPI_SUCCESS;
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

void ulfm_raise_known_fault(MPI_Comm comm)
{
    int error = known_fault(comm);
    if (error != MPI_SUCCESS)
        PMPI_Comm_call_errhandler(comm, error);
}

int ulfm_shrink(MPI_Comm comm, MPI_Comm *survivors)
{
    wait_begin_own();
    int size, acknowledged, result = PMPIX_Comm_shrink(comm, survivors);
    wait_end(WAIT_COMPLETED);
    PMPI_Comm_size(comm, &size);
    return result ? result : PMPIX_Comm_ack_failed(comm, size, &acknowledged);
}

bool ulfm_agree(MPI_Comm comm, bool fine)
{
    int flag = fine;
    wait_begin_own();
    int result = PMPIX_Comm_agree(comm, &flag);
    wait_end(WAIT_COMPLETED);
    return result == MPI_SUCCESS && flag;
}

static void mark_half_built(void)
{
    if (split_result && *split_result && *split_result != MPI_COMM_NULL &&
        half_built_key != MPI_KEYVAL_INVALID)
        PMPI_Comm_set_attr(*split_result, half_built_key, NULL);
    split_result = NULL;
}

static bool is_marked(MPI_Comm comm, int key)
{
    void *unused;
    int found = 0;
    PMPI_Comm_get_attr(comm, key, &unused, &found);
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

/* The next communicator in the table, from handle `*next` on. False at the end. */
static bool next_communicator(MPI_Fint *next, MPI_Comm *comm)
{
    for (MPI_Fint end = *next + LONGEST_GAP; *next < end;) {
        *comm = PMPI_Comm_f2c((*next)++);
        /* While an id is being agreed on, its entry holds a marker or a half-built communicator. */
        if ((uintptr_t)*comm >= 4096 && *comm != MPI_COMM_NULL && !is_marked(*comm, half_built_key))
            return true;
    }
    return false;
}

void ulfm_remember_communicators(void (*visit)(MPI_Comm comm))
{
    if (half_built_key == MPI_KEYVAL_INVALID) {
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &half_built_key,
                                NULL);
        PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &remembered_key,
                                NULL);
    }
    MPI_Comm comm;
    for (MPI_Fint next = 0; next_communicator(&next, &comm);) {
        PMPI_Comm_set_attr(comm, remembered_key, NULL);
        visit(comm);
    }
}

bool ulfm_is_remembered(MPI_Comm comm)
{
    return is_marked(comm, remembered_key);
}

bool ulfm_revoke_newer(void)
{
    bool all_held = true;
    MPI_Comm comm;
    mark_half_built();
    for (MPI_Fint next = 0; next_communicator(&next, &comm);) {
        if (!ulfm_is_remembered(comm)) {
            all_held &= quarantine_hold(comm);
            PMPIX_Comm_revoke(comm);
        }
    }
    return all_held;
}

static void describe_file(MPI_File file, struct problem *description)
{
    char name[MPI_MAX_INFO_VAL + 1];
    int found = 0;
    MPI_Info info;
    if (PMPI_File_get_info(file, &info) == MPI_SUCCESS) {
        PMPI_Info_get(info, "filename", MPI_MAX_INFO_VAL, name, &found);
        PMPI_Info_free(&info);
    }
    if (found)
        problem_describe(description, "the MPI_File \"%s\" is open", name);
    else
        problem_describe(description, "an MPI_File is open");
}

bool ulfm_find_open_object(struct problem *description)
{
    for (MPI_Fint handle = 0; handle < LONGEST_GAP; handle++) {
        MPI_File file = PMPI_File_f2c(handle);
        MPI_Win window = PMPI_Win_f2c(handle);
        if (file && file != MPI_FILE_NULL)
            describe_file(file, description);
        else if (window && window != MPI_WIN_NULL)
            problem_describe(description, "an MPI_Win is open");
        else
            continue;
        return true;
    }
    return false;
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

bool ulfm_is_fault(MPI_Comm comm, int mpi_error)
{
    (void)comm, (void)mpi_error;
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

void ulfm_raise_known_fault(MPI_Comm comm)
{
    (void)comm;
}

void ulfm_remember_communicators(void (*visit)(MPI_Comm comm))
{
    (void)visit;
}

bool ulfm_is_remembered(MPI_Comm comm)
{
    (void)comm;
    return false;
}

bool ulfm_find_open_object(struct problem *description)
{
    (void)description;
    return false;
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
