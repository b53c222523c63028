/*
 * The buffer of a program's own std::ofstream. C++ keeps no list of streams, but libstdc++ opens
 * each by fopen and then bypasses that FILE. So a FILE without a buffer gives a stream away, and
 * the std::filebuf is the object of that class which points to it.
 */
#ifndef LIBFTCKPT_OUTPUT_FILEBUF_H
#define LIBFTCKPT_OUTPUT_FILEBUF_H

#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

/* What the last search found, which saves the next. Zero at first. */
struct filebuf {
    const FILE *handle;
    uintptr_t object;
};

/* False if the file has a FILE without a buffer, and no stream was found for it. */
bool filebuf_flush(struct filebuf *known, const char *path);

#endif
