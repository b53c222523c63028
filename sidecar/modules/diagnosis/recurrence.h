/* How often, and on how many nodes, the same thing has happened to a job. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_RECURRENCE_H
#define SIDECAR_MODULES_DIAGNOSIS_RECURRENCE_H

#include "diag/policy.h"
#include "sidecar/bus/message.h"

struct recurrences;

struct recurrences *recurrences_new(void);
void recurrences_free(struct recurrences *recurrences);

/* Takes a "rank.exit". Crashes are the same if their signal and their step are. */
void recurrences_note_exit(struct recurrences *recurrences, const struct message *exit);

/* Counts the verdict, and sets FACT_TIMES, FACT_NODES and FACT_RESTORING. */
void recurrences_count(struct recurrences *recurrences, const json_t *verdict, double facts[FACTS]);

#endif
