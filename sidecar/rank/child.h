/* The rank's process, with the status page and the note pipe that it shares with the sidecar. */
#ifndef SIDECAR_RANK_CHILD_H
#define SIDECAR_RANK_CHILD_H

#include "common/status.h"
#include "sidecar/job/protocol.h"

#include <sys/types.h>

struct child {
    pid_t pid; /* leads a process group */
    struct status_page *page;
    int notes;
};

/* A command that cannot be run is reported as NOTE_MISUSED. */
int child_start(struct child *child, char **command, struct problem *problem);

/* The process that uses the library, if one has; else the child. */
pid_t child_rank_pid(const struct child *child);

bool child_read_note(const struct child *child, struct status_note *note);

/* False while it runs. It is never reaped, so that its number stays its own. */
bool child_has_ended(const struct child *child, enum ending *ending, int *code);

/* With all that it started. */
void child_kill(const struct child *child);

#endif
