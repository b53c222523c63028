/* The streams of ftckpt_fopen. */
#ifndef LIBFTCKPT_OUTPUT_STREAM_H
#define LIBFTCKPT_OUTPUT_STREAM_H

#include "libftckpt/output/file.h"

#include <stdio.h>

/* NULL and errno on failure. */
FILE *output_stream_open(struct output_file *file);

/* Closes their files. The FILEs stay valid, since a destructor may yet pass them to fclose. */
void output_streams_close(void);

#endif
