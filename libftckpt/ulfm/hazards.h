/*
 * What makes it unsafe to leave the body and run it again in the same process. Each check describes
 * the hazard that it finds, in words that name the call or the object.
 */
#ifndef LIBFTCKPT_ULFM_HAZARDS_H
#define LIBFTCKPT_ULFM_HAZARDS_H

#include "common/problem.h"

#include <stdbool.h>

/* On the thread that runs the body, just before it does. */
void hazards_begin(void);

/* One that lasts for the rest of this process. */
void hazards_note(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Whether this thread cannot even jump out of the call that met the fault. */
bool hazards_forbid_leaving(const char *call, struct problem *hazard);

/* At the fault. */
bool hazards_forbid_repair(const char *call, struct problem *hazard);

/* After the cleanups, which may have closed files and joined threads. */
bool hazards_forbid_restart(const char *store, struct problem *hazard);

#endif
