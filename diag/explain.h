/* The smallest sets of root causes for bare names of symptoms, wherever they were seen. */
#ifndef DIAG_EXPLAIN_H
#define DIAG_EXPLAIN_H

#include "diag/rules.h"

struct explanations {
    GPtrArray *lines; /* sorted; each is the sorted names of one set, with spaces between them */
    bool exact;       /* no smaller set exists */
    bool complete;    /* no other set of this size exists */
};

/* `effort` is that of cover_solve(). The caller frees `lines`, of which there is at least one. */
struct explanations explain(const struct rules *rules, const GPtrArray *symptoms, guint64 effort,
                            guint limit);

#endif
