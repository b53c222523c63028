#include "libftckpt/ompi/handles.h"

#ifdef HAVE_ULFM

#include "common/clock.h"
#include "libftckpt/ompi/quarantine.h"

#include <mpi-ext.h>
#include <stdint.h>

/* A search of a table ends after so many unused entries in a row. */
enum {
    LONGEST_GAP = 16384
};

/* Past this, a relaunch is the quicker way. */
static const double SETTLE_PATIENCE = 1.5;

/* Attributes that are not copied. They mark communicators that a revoke must pass over. */
static int half_built_key = MPI_KEYVAL_INVALID, remembered_key = MPI_KEYVAL_INVALID;
static _Thread_local MPI_Comm *split_result; /* while a split runs, its error handler included */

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

int ompi_split(MPI_Comm comm, int colour, int key, MPI_Comm *part)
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

void ompi_remember_communicators(void (*visit)(MPI_Comm comm))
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

bool ompi_is_remembered(MPI_Comm comm)
{
    return is_marked(comm, remembered_key);
}

bool ompi_revoke_newer(void)
{
    bool all_held = true;
    MPI_Comm comm;
    mark_half_built();
    for (MPI_Fint next = 0; next_communicator(&next, &comm);) {
        if (!ompi_is_remembered(comm)) {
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

bool ompi_find_open_object(struct problem *description)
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

void ompi_track_request(MPI_Request request)
{
    PMPI_Request_c2f(request);
}

bool ompi_settle_requests(void)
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

int ompi_split(MPI_Comm comm, int colour, int key, MPI_Comm *part)
{
    return PMPI_Comm_split(comm, colour, key, part);
}

void ompi_remember_communicators(void (*visit)(MPI_Comm comm))
{
    (void)visit;
}

bool ompi_is_remembered(MPI_Comm comm)
{
    (void)comm;
    return false;
}

bool ompi_revoke_newer(void)
{
    return true;
}

bool ompi_find_open_object(struct problem *description)
{
    (void)description;
    return false;
}

void ompi_track_request(MPI_Request request)
{
    (void)request;
}

bool ompi_settle_requests(void)
{
    return true;
}

#endif
