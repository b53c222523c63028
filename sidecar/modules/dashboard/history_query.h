/* The history's part of a picture: what befell its nodes earlier, and the ids of its verdicts. */
#ifndef SIDECAR_MODULES_DASHBOARD_HISTORY_QUERY_H
#define SIDECAR_MODULES_DASHBOARD_HISTORY_QUERY_H

#include "common/problem.h"

#include <jansson.h>
#include <stdint.h>

enum {
    RECALL_DAYS = 30
};

/* The verdicts after `after_id`, from RECALL_DAYS before `began`, to `until` or 0. It may block. */
json_t *recall_read(const char *history, int64_t after_id, double began, double until,
                    struct problem *problem);

/* Takes in those that name the picture's job or one of the nodes in `layout`. */
void recall_merge(json_t *picture, const json_t *layout, const json_t *verdicts);

#endif
