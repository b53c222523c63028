/* The death of a rank, as its sidecar reports it in "rank.exit". */
#ifndef SIDECAR_MODULES_DIAGNOSIS_RANK_END_H
#define SIDECAR_MODULES_DIAGNOSIS_RANK_END_H

#include "diag/symptom.h"
#include "sidecar/messages/job.h"

/* rank.crash or rank.killed. False if it exited, was ended on purpose, or followed another. */
bool rank_end_symptom(const char *host, const struct rank_exit *exit, struct symptom *symptom);

/* Whether it had a checkpoint, and had not got past that checkpoint's step. */
bool rank_was_restoring(const struct rank_exit *exit);

#endif
