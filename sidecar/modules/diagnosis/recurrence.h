/* How often, and on how many nodes, the same thing has happened to a job. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_RECURRENCE_H
#define SIDECAR_MODULES_DIAGNOSIS_RECURRENCE_H

#include "diag/policy.h"
#include "diag/verdict.h"
#include "sidecar/messages/job.h"

struct recurrences;

struct recurrences *recurrences_new(void);
void recurrences_free(struct recurrences *recurrences);

/* Crashes are the same if their signal and their step are. */
void recurrences_note_exit(struct recurrences *recurrences, const char *host,
                           const struct rank_exit *exit);

/* Counts the verdict, and sets FACT_TIMES, FACT_NODES and FACT_RESTORING. */
void recurrences_count(struct recurrences *recurrences, const struct verdict *verdict,
                       double facts[FACTS]);

#endif
