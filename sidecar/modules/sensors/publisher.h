/* The way out for a node's symptoms: each gets its rank and its place, and is then published. */
#ifndef SIDECAR_MODULES_SENSORS_PUBLISHER_H
#define SIDECAR_MODULES_SENSORS_PUBLISHER_H

#include "diag/symptom.h"
#include "sidecar/daemon/module.h"

struct publisher;

/* `root` is a recorded tree, or NULL. */
struct publisher *publisher_new(struct module *module, const char *root);
void publisher_free(struct publisher *publisher);

/* Takes the "rank." messages of this node's sidecars. */
void publisher_hear_rank(struct publisher *publisher, const struct message *message);

/* One about a process that turns out to be no rank of ours is dropped. */
void publisher_put(struct publisher *publisher, const struct symptom *given);

#endif
