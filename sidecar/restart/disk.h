/*
 * Work on the shared file system, for a thread of its own: our copies of whole sets, in
 * DIRECTORY/GENERATION/, and the copies of the program's output. A copy of a set counts once it has
 * a manifest. See docs/formats.md.
 */
#ifndef SIDECAR_RESTART_DISK_H
#define SIDECAR_RESTART_DISK_H

#include "sidecar/restart/listing.h"

#include <stdatomic.h>

#define WORK_DIRECTORY "work" /* beside the copies, for --edit-args */
#define MOST_STOP_FILE_BYTES 128

/* Beside 0, and -1 with a problem. */
enum {
    DISK_OVERTAKEN = 1, /* the program has changed a file meanwhile */
    DISK_DAMAGED,
};

/* It owns all that it points to, so that it can be abandoned. */
typedef struct disk_task {
    int (*action)(struct disk_task *task);
    char *base, *directory;
    char **patterns;
    char *progress_file; /* may be NULL */
    char *command;       /* may be NULL */
    struct set *set;
    struct generation spared, first;
    json_t *outputs; /* {path: [its copies that are yet to be compared with it]} */
    json_t *sizes;   /* {path: its size before the launch, or null} */
    int attempt;
    void *owner; /* not for the thread */

    int result;
    double seconds;
    struct problem problem;
    GArray *files;
    struct restart_file progress;
    GPtrArray *sets;  /* newest first */
    GPtrArray *lines; /* for the user */
    atomic_uint beats;
} disk_task_t;

void disk_task_free(struct disk_task *task);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(disk_task_t, disk_task_free)

/* The actions. */
int disk_list_files(struct disk_task *task); /* sets `files` and `progress` */
int disk_list_sets(struct disk_task *task);  /* sets `sets` */
int disk_copy(struct disk_task *task);       /* `set`, whose sums it fills in */
int disk_seal(struct disk_task *task); /* `set`; then removes all others but `spared` and `first` */
int disk_put_back(struct disk_task *task); /* `set`; what has been written since goes aside */
int disk_tidy(struct disk_task *task); /* removes the work directory, and ours if that empties it */
int disk_remove(struct disk_task *task);
int disk_remove_placeholders(struct disk_task *task);

/* Removes each file named in `patterns` that holds nothing but a part of `command`. */
int disk_remove_stop_files(struct disk_task *task);

/* Drops each copy with which its output still begins, and tells of the others. */
int disk_settle_outputs(struct disk_task *task);

/* That, and then copies the outputs and the matches of `patterns` to NAME.attemptN. */
int disk_copy_outputs(struct disk_task *task);

/* Sets `sizes`, for the files in it, the outputs and the matches of `patterns`. */
int disk_measure_outputs(struct disk_task *task);

/* Puts back the copy of each output. One that has none is cut back to its size. */
int disk_undo_outputs(struct disk_task *task);

/*
 * Reads a file and sums it, and writes it to `target` unless that is NULL. The copy
 * has the file's mode and time. Returns the size, or -1 with errno set.
 */
int64_t disk_read(struct disk_task *task, const char *source, const char *target, uint64_t *sum);

/* For --inject: damages the copy of a set. */
void disk_corrupt(const char *directory, const struct set *set);

/* Of a file, or of the names in a directory. -1 and errno if it fails. */
int disk_sync(const char *path);

#endif
