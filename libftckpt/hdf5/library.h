/* The copies of HDF5 that the program has brought with it. */
#ifndef LIBFTCKPT_HDF5_LIBRARY_H
#define LIBFTCKPT_HDF5_LIBRARY_H

#include <stdbool.h>

/* An object that defines this holds HDF5. */
#define HDF5_SYMBOL "H5Fflush"

/* By the name of a loaded object, which is empty for the program itself. */
void hdf5_library_add(const char *object);

/* On each thread that is seen inside HDF5. A new one waits here for a flush to end. */
void hdf5_library_note_thread(void);

/* Whether no other thread than this one has ever been seen there. */
bool hdf5_library_has_one_user(void);

enum flushing {
    FLUSH_DONE,
    FLUSH_UNSAFE,  /* another thread may be inside HDF5, which has no lock */
    FLUSH_UNKNOWN, /* no HDF5 of 1.10 or later has a file open under that name */
    FLUSH_FAILED,
};

/* One that the ranks have agreed on is never left out as unsafe. */
enum flushing hdf5_library_flush(const char *name, bool is_agreed);

#endif
