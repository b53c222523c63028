/*
 * Output that a survivor has buffered when a fault comes. It belongs to steps that will be
 * repeated, and must not reach its file after the repeated steps have written theirs.
 */
#ifndef LIBFTCKPT_ULFM_OPEN_FILES_H
#define LIBFTCKPT_ULFM_OPEN_FILES_H

#include "common/problem.h"

#include <stdbool.h>

/* Discards what stdio holds for regular files, as the kill before a relaunch would. */
void open_files_drop_buffers(void);

/*
 * Whether a file outside the store is open for writing, and not through stdio. Its buffer, in a
 * Fortran unit, a C++ stream or a library such as HDF5, is out of our reach.
 */
bool open_files_remain(const char *store, struct problem *description);

#endif
