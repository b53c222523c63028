/*
 * Guards the files of serial HDF5, by the system calls that it makes on them. Those do not show
 * where a flush ends, so a file is known to be whole only when it is opened, when it is closed, and
 * after a flush of ours.
 */
#ifndef LIBFTCKPT_HDF5_SERIAL_H
#define LIBFTCKPT_HDF5_SERIAL_H

#include <stdbool.h>
#include <sys/types.h>

/* Before the file is opened with these flags. False if it must not be. */
bool hdf5_serial_admit(const char *name, int flags);

/* After it has been. The writes of a stdio stream cannot be seen. */
void hdf5_serial_note_open(int fd, const char *name, int flags, bool is_stream);

/* False for nearly every descriptor that is not guarded. It takes no lock. */
bool hdf5_serial_may_guard(int fd);

/* Each before its call, on any descriptor. An offset of -1 is the present one. */
void hdf5_serial_note_write(int fd, off_t offset, const void *data, size_t size);
void hdf5_serial_note_truncation(int fd, off_t size);
void hdf5_serial_note_close(int fd);

/* At each step. */
void hdf5_serial_step(void);

/* Has HDF5 write out what it holds, as a checkpoint must. */
void hdf5_serial_flush(void);

#endif
