/* From the symptoms in a window to verdicts: the fewest causes that explain them all. */
#ifndef DIAG_DIAGNOSE_H
#define DIAG_DIAGNOSE_H

#include "diag/suspects.h"
#include "diag/verdict.h"

/* What is known beside the symptoms. Any function may be NULL. */
struct knowledge {
    void *argument;
    switches_above_f switches_above;
    bool (*probe_passed)(void *argument, const char *probe, const char *node);
    const json_t *confirmations; /* {cause: how often a probe or an operator has confirmed it} */
};

/*
 * An array that owns its verdicts. Symptoms that are not trusted are explained apart from the
 * others, and do no harm. Among equally small explanations, those that a passed probe contradicts
 * go; of the rest the most often confirmed wins, and then the one written first in the rules.
 */
GPtrArray *diagnose(const struct rules *rules, const struct window *window,
                    const struct knowledge *knowledge);

#endif
