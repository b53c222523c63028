/*
 * A rank that crashes while the job is being repaired, or before the next checkpoint, may have been
 * harmed by the repair. Only the root knows of repairs, so it corrects the node's verdict.
 */
#ifndef SIDECAR_MODULES_DIAGNOSIS_REPAIR_CRASH_H
#define SIDECAR_MODULES_DIAGNOSIS_REPAIR_CRASH_H

#include "diag/verdict.h"
#include "sidecar/messages/job.h"

#define CAUSE_REPAIR_CRASH "repair.crash"

/* `crashes` is a JSON object, empty at first, that only these two use. */
void repair_crash_note_exit(json_t *crashes, const char *host, const struct rank_exit *exit,
                            bool repairing);

/* Turns app.crash into repair.crash if all of its crashes were inside a repair. */
void repair_crash_correct(const json_t *crashes, const struct rules *rules, struct verdict *verdict,
                          bool repairing);

#endif
