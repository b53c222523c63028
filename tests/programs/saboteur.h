/* Harms the rank that it runs in, on a test's order, at whatever instant that arrives. Needs ftrun.
 */
#ifndef TESTS_PROGRAMS_SABOTEUR_H
#define TESTS_PROGRAMS_SABOTEUR_H

#include "common/status.h"

/* Starts a thread that watches for the files ACT-RANK, removes one, and does as it says: kill,
 * lose (the store, then kill), freeze, flip (a byte of the store), fill or drain (the store). */
void saboteur_start(void);

const struct status_page *saboteur_page(void);
void saboteur_lose_store(void);

#endif
