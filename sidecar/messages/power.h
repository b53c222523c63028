/* The power module's messages. Figures are in watts. */
#ifndef SIDECAR_MESSAGES_POWER_H
#define SIDECAR_MESSAGES_POWER_H

#include "sidecar/messages/codec.h"

#include <math.h>

/* A limit: INFINITY, for none, is sent as null, and NAN, for not stated, is left out. */
typedef double field_limit;

static inline json_t *field_put_limit(double value)
{
    return isinf(value) ? json_null() : json_real(value);
}

static inline bool field_get_limit(const json_t *json, double *value)
{
    *value = !json ? NAN : json_is_null(json) ? INFINITY : json_number_value(json);
    return !json || json_is_null(json) || json_is_number(json);
}

/* One level up, each interval. `epoch` and `round` are those of the latest grant taken. */
#define POWER_USE_FIELDS(REQUIRED, OPTIONAL)                                                       \
    REQUIRED(number, watts)                                                                        \
    REQUIRED(number, demand)                                                                       \
    REQUIRED(number, ceiling)                                                                      \
    REQUIRED(number, held) REQUIRED(int64, nodes) REQUIRED(int64, epoch) REQUIRED(int64, round)
DEFINE_MESSAGE(power_use, "power.use", POWER_USE_FIELDS)

/* One level down. Without `watts` it only makes the epoch known. */
#define POWER_GRANT_FIELDS(REQUIRED, OPTIONAL)                                                     \
    REQUIRED(int64, epoch) REQUIRED(int64, round) REQUIRED(limit, watts)
DEFINE_MESSAGE(power_grant, "power.grant", POWER_GRANT_FIELDS)

/* The reply to an empty "power.list". */
#define POWER_FIGURES_FIELDS(REQUIRED, OPTIONAL)                                                   \
    REQUIRED(flag, on)                                                                             \
    REQUIRED(number, watts) REQUIRED(number, limit) REQUIRED(int64, nodes) REQUIRED(limit, budget)
DEFINE_MESSAGE(power_figures, "power.figures", POWER_FIGURES_FIELDS)

#endif
