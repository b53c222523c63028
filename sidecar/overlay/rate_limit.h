/* Turns a storm of like faults into one report a second, with a count. */
#ifndef SIDECAR_OVERLAY_RATE_LIMIT_H
#define SIDECAR_OVERLAY_RATE_LIMIT_H

#include "sidecar/overlay/vertex.h"

/* Borrows a message of the fold's own, which it may change. */
typedef void (*fold_release_f)(void *place, struct message *message);

struct fold *fold_new(struct place *place, fold_release_f release);
void fold_free(struct fold *fold);

bool fold_applies(const struct message *message);

/* Whether the report was counted for later, and is not to be sent now. */
bool fold_takes(struct fold *fold, const struct message *message);

#endif
