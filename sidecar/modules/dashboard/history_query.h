/* The history's part of a snapshot: what befell its nodes earlier, and the ids of its verdicts. */
#ifndef SIDECAR_MODULES_DASHBOARD_HISTORY_QUERY_H
#define SIDECAR_MODULES_DASHBOARD_HISTORY_QUERY_H

#include "common/problem.h"

#include <jansson.h>
#include <stdint.h>

enum {
    HISTORY_QUERY_DAYS = 30
};

/* The verdicts after `after_id`, from HISTORY_QUERY_DAYS before `began`, to `until` or 0. It may
 * block. */
json_t *history_query_read(const char *history, int64_t after_id, double began, double until,
                           struct problem *problem);

/* Takes in those that name the snapshot's job or one of the nodes in `layout`. */
void history_query_merge(json_t *snapshot, const json_t *layout, const json_t *verdicts);

#endif
