/*
 * The files of a checkpoint that rank 0 alone wrote, such as a header, for every rank to read. Each
 * host gets one copy, apart from the ranks' own directories.
 */
#ifndef LIBFTCKPT_API_SHARE_H
#define LIBFTCKPT_API_SHARE_H

#include <limits.h>
#include <stdbool.h>

struct share {
    char directory[PATH_MAX]; /* empty if there are no such files */
    bool is_owner;
};

/* Collective, once every rank has its files in `own`. The cause of an error is session.problem. */
int share_open(struct share *share, const char *own);

/* Not before all ranks have read. */
void share_close(struct share *share);

#endif
