#include "libftckpt/hdf5/parallel.h"

#include "libftckpt/hdf5/guard.h"
#include "libftckpt/hdf5/library.h"

#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sysexits.h>

enum {
    MOST_WRITE_BYTES = 32 << 20
};

/* HDF5 writes its index through a view of plain bytes, or one that is a list of runs of them. */
struct view {
    bool is_plain;
    MPI_Offset start;
    int *lengths; /* NULL unless it is such a list; the first is their number */
    MPI_Aint *offsets;
};

struct file {
    TAILQ_ENTRY(file) link;
    MPI_File handle;
    MPI_Comm comm;          /* null unless all its ranks have shared a session */
    char *name;             /* as the program gave it */
    bool in_session;        /* they all take part in the present one */
    _Atomic bool is_synced; /* and this rank has not written since */
    struct view view;
    struct guard guard;
};

/* The ranks of sessions that were on a part of the job. */
struct part {
    struct part *next;
    MPI_Group group;
};

static TAILQ_HEAD(, file) files = TAILQ_HEAD_INITIALIZER(files);
static pthread_mutex_t lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP; /* a flush comes back here */
static _Atomic bool has_spanned_job;
static struct part *_Atomic parts;
static struct part *_Atomic present_part; /* NULL if the session spans the job */

/* By its path, unless that is NULL. */
static struct file *find_file(MPI_File handle, const char *path)
{
    pthread_mutex_lock(&lock);
    struct file *file = TAILQ_FIRST(&files);
    while (file && (path ? strcmp(file->guard.path, path) != 0 : file->handle != handle))
        file = TAILQ_NEXT(file, link);
    pthread_mutex_unlock(&lock);
    return file;
}

static bool mend(const char *name, int mode)
{
    char path[PATH_MAX];
    return !realpath(name, path) || find_file(MPI_FILE_NULL, path) ||
           guard_mend(path, mode & MPI_MODE_CREATE   ? OPENING_TO_REPLACE
                            : mode & MPI_MODE_RDONLY ? OPENING_TO_READ
                                                     : OPENING_TO_WRITE);
}

static bool is_within(MPI_Group group, const struct part *part)
{
    MPI_Group rest;
    int size = 1;
    if (PMPI_Group_difference(group, part->group, &rest) == MPI_SUCCESS) {
        PMPI_Group_size(rest, &size);
        if (rest != MPI_GROUP_EMPTY)
            PMPI_Group_free(&rest);
    }
    return size == 0;
}

/* All ranks of the group find the same. */
static bool has_shared_session(MPI_Group group)
{
    const struct part *part = parts;
    while (!has_spanned_job && part && !is_within(group, part))
        part = part->next;
    return has_spanned_job || part;
}

static bool is_in_session(MPI_Group group)
{
    return present_part ? is_within(group, present_part) : has_spanned_job;
}

/* The ranks have all finished their writes, and begin no more before the logs are gone. */
static void begin_anew(struct file *file)
{
    if (file->guard.log.rank == 0 && *file->guard.path) {
        struct superblock superblock;
        undo_log_discard(file->guard.path);
        file->guard.whole_bytes = guard_measure(file->guard.path, &superblock);
    }
    PMPI_Bcast(&file->guard.whole_bytes, 1, MPI_INT64_T, 0, file->comm);
}

static void note_session(MPI_Comm comm)
{
    int size, world_size;
    PMPI_Comm_size(comm, &size);
    PMPI_Comm_size(MPI_COMM_WORLD, &world_size);
    has_spanned_job |= size == world_size;
    present_part = NULL;
    if (size == world_size)
        return;
    struct part *part = malloc(sizeof *part);
    if (!part || PMPI_Comm_group(comm, &part->group) != MPI_SUCCESS) {
        PMPI_Abort(comm, EX_OSERR);
        abort();
    }
    part->next = parts;
    parts = present_part = part;
}

/* Files are listed in the order of their opening, which is the same on all their ranks. */
void hdf5_parallel_enable(MPI_Comm comm)
{
    note_session(comm);
    for (struct file *file = TAILQ_FIRST(&files); file; file = TAILQ_NEXT(file, link)) {
        MPI_Group group;
        if (PMPI_File_get_group(file->handle, &group))
            continue;
        file->in_session = is_in_session(group);
        if (file->in_session && file->comm == MPI_COMM_NULL) {
            undo_log_close(&file->guard.log);
            if (PMPI_Comm_create_group(comm, group, 0, &file->comm) == MPI_SUCCESS)
                begin_anew(file);
            else
                file->comm = MPI_COMM_NULL;
        }
        PMPI_Group_free(&group);
    }
}

/* Unless they have shared a session, a rank may belong to another program and would not answer. */
static int agree_to_open(MPI_Comm comm, bool is_guarded, int *is_ready)
{
    if (is_guarded)
        return PMPI_Allreduce(MPI_IN_PLACE, is_ready, 1, MPI_INT, MPI_MIN, comm);
    return *is_ready ? MPI_SUCCESS : PMPI_Abort(comm, EX_USAGE);
}

int hdf5_parallel_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *handle)
{
    int rank = -1;
    MPI_Group group;
    if (name && PMPI_Comm_rank(comm, &rank) == MPI_SUCCESS && rank == 0 && mode & MPI_MODE_RDONLY)
        mend(name, mode);
    if (!(mode & MPI_MODE_RDWR) || rank < 0 || PMPI_Comm_group(comm, &group))
        return PMPI_File_open(comm, name, mode, info, handle);
    bool is_guarded = has_shared_session(group), in_session = is_in_session(group);
    PMPI_Group_free(&group);
    struct file *file = calloc(1, sizeof *file);
    char *copy = strdup(name);
    int is_ready = file && copy && (rank > 0 || mend(name, mode));
    int result = agree_to_open(comm, is_guarded, &is_ready);
    if (result == MPI_SUCCESS && is_ready && file) {
        result = PMPI_File_open(comm, name, mode, info, handle);
    } else if (result == MPI_SUCCESS) {
        *handle = MPI_FILE_NULL;
        result = MPI_ERR_IO;
    }
    MPI_Comm own = MPI_COMM_NULL;
    if (result == MPI_SUCCESS && is_guarded)
        result = PMPI_Comm_dup(comm, &own);
    if (result != MPI_SUCCESS) {
        free(file);
        free(copy);
        return result;
    }
    file->handle = *handle;
    file->comm = own;
    file->name = copy;
    file->in_session = in_session;
    file->view.is_plain = true;
    file->guard.log = (struct undo_log){.path = file->guard.path, .rank = rank};
    char path[PATH_MAX];
    if (realpath(name, path) && !find_file(MPI_FILE_NULL, path))
        memcpy(file->guard.path, path, strlen(path) + 1);
    if (own != MPI_COMM_NULL)
        begin_anew(file);
    pthread_mutex_lock(&lock);
    TAILQ_INSERT_TAIL(&files, file, link);
    pthread_mutex_unlock(&lock);
    return MPI_SUCCESS;
}

int hdf5_parallel_sync(MPI_File handle)
{
    int result = PMPI_File_sync(handle), has_failed = result != MPI_SUCCESS;
    struct file *file = find_file(handle, NULL);
    if (!file || file->comm == MPI_COMM_NULL ||
        PMPI_Allreduce(MPI_IN_PLACE, &has_failed, 1, MPI_INT, MPI_MAX, file->comm) || has_failed)
        return result;
    file->is_synced = true;
    undo_log_close(&file->guard.log);
    /* A network file system cannot remove a file that another host has open. */
    if (PMPI_Barrier(file->comm) == MPI_SUCCESS)
        begin_anew(file);
    return result;
}

static void clear_view(struct view *view)
{
    free(view->lengths);
    free(view->offsets);
    *view = (struct view){0};
}

int hdf5_parallel_close(MPI_File *handle)
{
    struct file *file = handle ? find_file(*handle, NULL) : NULL;
    if (!file)
        return PMPI_File_close(handle);
    int has_log = file->guard.log.is_used;
    if (file->comm != MPI_COMM_NULL &&
        PMPI_Allreduce(MPI_IN_PLACE, &has_log, 1, MPI_INT, MPI_MAX, file->comm) == MPI_SUCCESS &&
        has_log)
        hdf5_parallel_sync(*handle);
    pthread_mutex_lock(&lock);
    TAILQ_REMOVE(&files, file, link);
    pthread_mutex_unlock(&lock);
    int result = PMPI_File_close(handle);
    if (file->comm != MPI_COMM_NULL)
        PMPI_Comm_free(&file->comm);
    else if (has_log && result == MPI_SUCCESS)
        undo_log_discard(file->guard.path);
    undo_log_close(&file->guard.log);
    clear_view(&file->view);
    free(file->name);
    free(file);
    return result;
}

static int find_combiner(MPI_Datatype type, int *integers, int *addresses)
{
    int types, combiner = MPI_COMBINER_NAMED;
    PMPI_Type_get_envelope(type, integers, addresses, &types, &combiner);
    return combiner;
}

void hdf5_parallel_note_view(MPI_File handle, MPI_Offset start, MPI_Datatype unit,
                             MPI_Datatype pattern)
{
    struct file *file = find_file(handle, NULL);
    if (!file)
        return;
    struct view *view = &file->view;
    int integers, addresses;
    clear_view(view);
    view->start = start;
    view->is_plain = unit == MPI_BYTE && pattern == MPI_BYTE;
    if (unit != MPI_BYTE || find_combiner(pattern, &integers, &addresses) != MPI_COMBINER_HINDEXED)
        return;
    MPI_Datatype element = MPI_DATATYPE_NULL;
    view->lengths = calloc((size_t)integers, sizeof *view->lengths);
    view->offsets = calloc((size_t)addresses + 1, sizeof *view->offsets);
    if (view->lengths && view->offsets)
        PMPI_Type_get_contents(pattern, integers, addresses, 1, view->lengths, view->offsets,
                               &element);
    if (element == MPI_BYTE)
        return;
    clear_view(view);
    if (element != MPI_DATATYPE_NULL &&
        find_combiner(element, &integers, &addresses) != MPI_COMBINER_NAMED)
        PMPI_Type_free(&element);
}

void hdf5_parallel_note_write(MPI_File handle, MPI_Offset offset, const void *data, int count,
                              MPI_Datatype type)
{
    struct file *file = find_file(handle, NULL);
    MPI_Count each;
    if (file)
        file->is_synced = false;
    if (file && file->guard.whole_bytes)
        hdf5_library_note_thread();
    if (!file || !*file->guard.path || count <= 0 || PMPI_Type_size_x(type, &each) || each <= 0 ||
        each > (file->view.is_plain ? MOST_RUN_BYTES : MOST_WRITE_BYTES) / count)
        return;
    const struct view *view = &file->view;
    int size = count * (int)each, packed = 0;
    int runs = view->is_plain ? 1 : view->lengths && offset == 0 ? view->lengths[0] : 0;
    const int *lengths = view->is_plain ? &size : runs ? view->lengths + 1 : NULL;
    const MPI_Aint *offsets = view->is_plain ? &(MPI_Aint){(MPI_Aint)offset} : view->offsets;
    if (runs == 0 || view->start + offsets[0] >= file->guard.whole_bytes)
        return;
    char *before = calloc(2, (size_t)size);
    bool has_logged = false;
    if (before && !PMPI_File_read_at(handle, offset, before, size, MPI_BYTE, MPI_STATUS_IGNORE) &&
        !PMPI_Pack(data, count, type, before + size, size, &packed, MPI_COMM_SELF))
        for (int run = 0, at = 0; run < runs && lengths[run] <= size - at; at += lengths[run++])
            has_logged |= guard_log_run(&file->guard, view->start + offsets[run],
                                        (size_t)lengths[run], before + at, before + size + at);
    if (has_logged)
        undo_log_sync(&file->guard.log);
    free(before);
}

static void give_up(struct file *file, const char *why)
{
    struct superblock superblock;
    if (*file->guard.path && !file->guard.log.has_failed &&
        (file->guard.whole_bytes || guard_measure(file->guard.path, &superblock)))
        guard_give_up(&file->guard, why);
}

bool hdf5_parallel_has_other_user(void)
{
    return !TAILQ_EMPTY(&files) && !hdf5_library_has_one_user();
}

/* Even if HDF5 has a lock, the collective calls of two threads would cross. */
void hdf5_parallel_flush(bool has_other_user)
{
    pthread_mutex_lock(&lock);
    for (struct file *file = TAILQ_FIRST(&files); file; file = TAILQ_NEXT(file, link)) {
        if (file->comm == MPI_COMM_NULL || !file->in_session)
            give_up(file, "some of its ranks take no part in the checkpoints");
        else if (!has_other_user)
            hdf5_library_flush(file->name, true);
        else if (!file->is_synced)
            give_up(file, "another thread uses HDF5, and has not flushed it for a checkpoint");
    }
    pthread_mutex_unlock(&lock);
}
