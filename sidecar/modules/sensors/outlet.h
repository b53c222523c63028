/* The way out for a node's symptoms: each gets its rank and its place, and is then published. */
#ifndef SIDECAR_MODULES_SENSORS_OUTLET_H
#define SIDECAR_MODULES_SENSORS_OUTLET_H

#include "diag/symptom.h"
#include "sidecar/daemon/module.h"

struct outlet;

/* `root` is a recorded tree, or NULL. */
struct outlet *outlet_new(struct module *module, const char *root);
void outlet_free(struct outlet *outlet);

/* Takes the "rank." messages of this node's sidecars. */
void outlet_hear_rank(struct outlet *outlet, const struct message *message);

/* One about a process that turns out to be no rank of ours is dropped. */
void outlet_put(struct outlet *outlet, const struct symptom *given);

#endif
