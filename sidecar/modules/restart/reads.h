/* Sees whether a process on this host reads one of some files. */
#ifndef SIDECAR_MODULES_RESTART_READS_H
#define SIDECAR_MODULES_RESTART_READS_H

#include <stdbool.h>

struct reads;

/* It blocks, and passes over missing files. NULL if there are no paths, or on failure. */
struct reads *reads_watch(char **paths);
void reads_free(struct reads *reads);

/* True for NULL, since a read cannot then be ruled out. */
bool reads_have_happened(struct reads *reads);

/* Nobody can see a program try to open a missing file. So this makes each, old and empty. */
void reads_fill_in(char **paths);

#endif
