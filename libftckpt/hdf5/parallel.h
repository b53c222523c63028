/*
 * Guards the files of parallel HDF5, which several ranks write through MPI. Such a file is whole
 * when MPI_File_sync ends a flush.
 *
 * These stand for the MPI calls of their names, for every file. Any other than HDF5's is left
 * alone.
 */
#ifndef LIBFTCKPT_HDF5_PARALLEL_H
#define LIBFTCKPT_HDF5_PARALLEL_H

#include <mpi.h>
#include <stdbool.h>

/*
 * As a session begins on `comm`. The ranks of a file work together here, so it is guarded only if
 * they are known to have the library. Collective. Files that are open already are covered too.
 */
void hdf5_parallel_enable(MPI_Comm comm);

int hdf5_parallel_open(MPI_Comm comm, const char *name, int mode, MPI_Info info, MPI_File *handle);
int hdf5_parallel_sync(MPI_File handle);
int hdf5_parallel_close(MPI_File *handle);

/* After MPI_File_set_view, and before a write at an offset. */
void hdf5_parallel_note_view(MPI_File handle, MPI_Offset start, MPI_Datatype unit,
                             MPI_Datatype pattern);
void hdf5_parallel_note_write(MPI_File handle, MPI_Offset offset, const void *data, int count,
                              MPI_Datatype type);

/* Whether a file is open, and another thread than this one has used HDF5. */
bool hdf5_parallel_has_other_user(void);

/* Has HDF5 write out what it holds. Collective, and told whether any rank has another user. */
void hdf5_parallel_flush(bool has_other_user);

#endif
