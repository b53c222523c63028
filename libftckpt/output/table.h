/*
 * This rank's output files. Checkpoints hold the table as one region, which exists only once the
 * program has named a file.
 *
 * The region is a struct output_header and the directory that the program started in; then for each
 * file a struct output_record, its path, and its content if that is OUTPUT_COPIED; then zeros.
 */
#ifndef LIBFTCKPT_OUTPUT_TABLE_H
#define LIBFTCKPT_OUTPUT_TABLE_H

#include "libftckpt/output/file.h"

#define OUTPUT_REGION "ftckpt:output"

struct output_header {
    uint32_t version, count, directory_bytes;
};

/* The file at the absolute `path`, rolled back if it is new to the table. */
int output_name(const char *path, uint32_t flags, struct output_file **named,
                struct problem *problem);

/* Around the loading of regions: unlike those, this one need not be in the checkpoint. */
void output_remove_region(void);
int output_add_region(struct problem *problem);

/* Whether a restore has files to roll back on this rank. */
bool output_in_use(void);

/* Rolls every file back to session.last. FTCKPT_ERR_REJECTED asks for the older checkpoint. */
int output_restore(struct problem *problem);

#endif
