/* The program's buffered output: stdio, the standard streams of C++, and gfortran's units. */
#ifndef LIBFTCKPT_CHECKPOINT_STREAMS_H
#define LIBFTCKPT_CHECKPOINT_STREAMS_H

#include <sys/types.h>

/* What the program wrote before a checkpoint is never written again, so it must not stay behind. */
void streams_flush(void);

/* Has all that write to the same file as `fd` go on at `offset`. They must have been flushed. */
void streams_seek(int fd, off_t offset);

#endif
