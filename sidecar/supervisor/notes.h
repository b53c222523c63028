/* What the library tells ftrun, in the notes that the sidecars pass on. */
#ifndef SIDECAR_SUPERVISOR_NOTES_H
#define SIDECAR_SUPERVISOR_NOTES_H

#include "common/generation.h"
#include "sidecar/daemon/module.h"

struct job;

/* The module's state is the job. */
void notes_subscribe(struct module *module);

/* Does nothing unless the commit is newer than the record's. */
void notes_learn_commit(struct job *job, struct generation generation, int64_t step);

#endif
