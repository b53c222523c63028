/* The parts of a job that run inside the daemons of its tree. */
#ifndef SIDECAR_MODULES_JOB_MODULES_H
#define SIDECAR_MODULES_JOB_MODULES_H

#include "sidecar/daemon/module.h"

extern const struct module_type ranks_module;   /* watches a node's sidecars, and kills ranks */
extern const struct module_type summary_module; /* folds what all ranks say alike */
extern const struct module_type stores_module;  /* checks and deletes a node's stores */
extern const struct module_type courier_module; /* takes stores off a node that runs no worker */

/* STORE/JOB, for g_free(). */
char *job_store_path(const struct module *module);

/* Takes over `body`, which may be NULL. `error` is NULL after success. */
void job_answer(struct module *module, int64_t request, json_t *body, const char *error);

#endif
