/* What the finder remembers of each file, and how it follows their changes. */
#ifndef SIDECAR_RESTART_HISTORY_H
#define SIDECAR_RESTART_HISTORY_H

#include "sidecar/restart/listing.h"

/* Of a path on one host, in this launch. */
struct version {
    int64_t size, mtime, inode;
    int changes;  /* seen since the last set */
    bool touched; /* in this launch */
};

/* Of a path that was new in some set. */
struct membership {
    int64_t batch; /* shared by the files that were last written together; 0 if it came earlier */
    int sets;
};

struct file_history {
    GHashTable *versions;    /* by host and path */
    GHashTable *memberships; /* by path */
};

void file_history_init(struct file_history *history);
void file_history_clear(struct file_history *history);

/* Forgets all else, and takes these files to be old. */
void file_history_begin(struct file_history *history, const GArray *files);

/* Never NULL for a file of the last listing that was noted. */
struct version *file_history_version(const struct file_history *history,
                                     const struct restart_file *file);

/*
 * Counts the changes, and adds a pointer to each changed file to `changed`. Returns whether fresh
 * files have merely grown, or gained neighbours.
 */
bool file_history_note(struct file_history *history, const GArray *files, GPtrArray *changed);

/* NULL if the path has been in no set. */
const struct membership *file_history_membership(const struct file_history *history,
                                                 const char *path);
void file_history_join(struct file_history *history, const char *path, int64_t batch);

#endif
