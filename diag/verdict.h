/*
 * A verdict is a JSON object wherever it goes: on the bus, into the history and to --on-fault.
 * ftckpt-rules(5) lists its members.
 */
#ifndef DIAG_VERDICT_H
#define DIAG_VERDICT_H

#include "diag/json.h"
#include "diag/states.h"

#include <jansson.h>
#include <stdio.h>

#define CAUSE_UNEXPLAINED "unexplained"

enum harm verdict_harm(const json_t *verdict);

/* An array of names as "n[1-4,7]", for g_free(). */
char *fold_names(const json_t *names);

/* One line, for g_free(): "memory.failed DIMM_A1 on n3 (hw.memory.uncorrected, fatal)". */
char *verdict_summary(const json_t *verdict);

/* The summary, then the chain of evidence and whatever was decided. */
void verdict_print(FILE *stream, const json_t *verdict);

#endif
