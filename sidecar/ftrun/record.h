/*
 * What ftrun remembers of a job between runs, in $XDG_STATE_HOME/ftckpt/jobs/NAME.json. Its lock
 * keeps one job from being run twice at once.
 */
#ifndef SIDECAR_FTRUN_RECORD_H
#define SIDECAR_FTRUN_RECORD_H

#include "common/generation.h"
#include "common/problem.h"

#include <glib.h>
#include <jansson.h>

struct record {
    bool found;     /* on disk, and of a job that did not finish */
    char **command; /* its program as an absolute path, where there is one */
    int workers;
    char *store;
    uint64_t born; /* stores from before this `run` are another job's; 0 if that is not known */
    struct generation commit;
    int64_t step;
    int faults;
    double seconds;
    GPtrArray *fired; /* the specs of injections */

    char *path, *lock_path;
    int lock;
    GThreadPool *writer;
};

/* Where the records are, for g_free(). */
char *record_directory(void);

void record_init(struct record *record);

/* Waits for what is being written. Nothing more is saved. */
void record_finish(struct record *record);

/* Also unlocks it. */
void record_clear(struct record *record);

/* Locks the job's record, and reads it unless `fresh`. Until then it is kept in memory only. */
int record_open(struct record *record, const char *job, bool fresh, struct problem *problem);

/* Takes these as the job's own. With `strict`, they must be what was found. */
int record_claim(struct record *record, char **command, int workers, const char *store, bool strict,
                 struct problem *problem);

json_t *record_to_json(const struct record *record);

/* False if `json` is damaged, or from a later release. */
bool record_from_json(struct record *record, json_t *json);

/* In the background, so that a slow home directory holds nothing up. */
void record_save(struct record *record);

/* If some host may still hold its stores, a note stays that they are stale. */
void record_forget(struct record *record, bool stores_remain);

#endif
