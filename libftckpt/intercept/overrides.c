#include "libftckpt/intercept/overrides.h"

#include "libftckpt/base/abort.h"
#include "libftckpt/base/sidecar.h"
#include "libftckpt/hdf5/parallel.h"
#include "libftckpt/intercept/errhandler.h"
#include "libftckpt/intercept/world.h"
#include "libftckpt/ompi/faults.h"
#include "libftckpt/ompi/handles.h"

#include <dlfcn.h>

static _Atomic int written_files;
static _Atomic bool saw_idup, gave_rank;

int override_Init(int *argc, char ***argv)
{
    sidecar_claim();
    return PMPI_Init(argc, argv);
}

int override_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    sidecar_claim();
    return PMPI_Init_thread(argc, argv, required, provided);
}

int override_Abort(MPI_Comm comm, int status)
{
    abort_announce(status);
    return PMPI_Abort(comm, status);
}

/* Every process is rank 0 of itself. PETSc notes the world's rank only to label its messages. */
static bool tells_processes_apart(MPI_Comm comm, const int *rank)
{
    int size = 1;
    PMPI_Comm_size(comm, &size);
    return size > 1 && rank != dlsym(RTLD_DEFAULT, "PetscGlobalRank");
}

int override_Comm_rank(MPI_Comm comm, int *rank)
{
    int result = PMPI_Comm_rank(comm, rank);
    if (!gave_rank && result == MPI_SUCCESS && tells_processes_apart(comm, rank))
        gave_rank = true;
    if (result == MPI_SUCCESS && comm == MPI_COMM_WORLD)
        *rank = world_rank(*rank);
    return result;
}

/* MPI keeps MPI_TAG_UB and its like on the real world alone. */
int override_Comm_get_attr(MPI_Comm comm, int key, void *value, int *found)
{
    int result = PMPI_Comm_get_attr(comm, key, value, found);
    if (result == MPI_SUCCESS && !*found && world_stands_for(comm) &&
        (key == MPI_TAG_UB || key == MPI_IO || key == MPI_WTIME_IS_GLOBAL || key == MPI_APPNUM ||
         key == MPI_UNIVERSE_SIZE || key == MPI_LASTUSEDCODE))
        result = PMPI_Comm_get_attr(MPI_COMM_WORLD, key, value, found);
    return result;
}

int override_Attr_get(MPI_Comm comm, int key, void *value, int *found)
{
    return override_Comm_get_attr(comm, key, value, found);
}

int override_Comm_set_errhandler(MPI_Comm comm, MPI_Errhandler handler)
{
    return errhandler_set(comm, handler);
}

int override_Comm_split(MPI_Comm comm, int colour, int key, MPI_Comm *part)
{
    return ompi_split(comm, colour, key, part);
}

int override_Comm_idup(MPI_Comm comm, MPI_Comm *copy, MPI_Request *request)
{
    saw_idup = true;
    return PMPI_Comm_idup(comm, copy, request);
}

int override_Sendrecv(const void *sent, int send_count, MPI_Datatype send_type, int target,
                      int send_tag, void *received, int receive_count, MPI_Datatype receive_type,
                      int source, int receive_tag, MPI_Comm comm, MPI_Status *status)
{
    int result = ompi_send_first(sent, send_count, send_type, &target, send_tag, source, comm);
    return result ? result
                  : PMPI_Sendrecv(sent, send_count, send_type, target, send_tag, received,
                                  receive_count, receive_type, source, receive_tag, comm, status);
}

int override_Sendrecv_replace(void *buffer, int count, MPI_Datatype type, int target, int send_tag,
                              int source, int receive_tag, MPI_Comm comm, MPI_Status *status)
{
    int result = ompi_send_first(buffer, count, type, &target, send_tag, source, comm);
    return result ? result
                  : PMPI_Sendrecv_replace(buffer, count, type, target, send_tag, source,
                                          receive_tag, comm, status);
}

int override_File_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *file)
{
    int result = hdf5_parallel_open(comm, name, mode, info, file);
    written_files += result == MPI_SUCCESS && !(mode & MPI_MODE_RDONLY);
    return result;
}

int override_File_close(MPI_File *file)
{
    int mode = MPI_MODE_RDONLY;
    if (file && *file != MPI_FILE_NULL)
        PMPI_File_get_amode(*file, &mode);
    written_files -= !(mode & MPI_MODE_RDONLY);
    return hdf5_parallel_close(file);
}

int override_File_sync(MPI_File file)
{
    return hdf5_parallel_sync(file);
}

int override_File_set_view(MPI_File file, MPI_Offset start, MPI_Datatype unit, MPI_Datatype pattern,
                           const char *representation, MPI_Info info)
{
    int result = PMPI_File_set_view(file, start, unit, pattern, representation, info);
    if (result == MPI_SUCCESS)
        hdf5_parallel_note_view(file, start, unit, pattern);
    return result;
}

int override_File_write_at(MPI_File file, MPI_Offset offset, const void *data, int count,
                           MPI_Datatype type, MPI_Status *status)
{
    hdf5_parallel_note_write(file, offset, data, count, type);
    return PMPI_File_write_at(file, offset, data, count, type, status);
}

int override_File_write_at_all(MPI_File file, MPI_Offset offset, const void *data, int count,
                               MPI_Datatype type, MPI_Status *status)
{
    hdf5_parallel_note_write(file, offset, data, count, type);
    return PMPI_File_write_at_all(file, offset, data, count, type, status);
}

bool overrides_writes_file(void)
{
    return written_files > 0;
}

bool overrides_gave_rank(void)
{
    return gave_rank;
}

bool overrides_saw_idup(void)
{
    return saw_idup;
}

void overrides_forget_idup(void)
{
    saw_idup = false;
}
