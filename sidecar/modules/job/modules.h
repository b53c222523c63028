/* The parts of a job that run inside the daemons of its tree. */
#ifndef SIDECAR_MODULES_JOB_MODULES_H
#define SIDECAR_MODULES_JOB_MODULES_H

#include "sidecar/daemon/module.h"
#include "sidecar/messages/job.h"

extern const struct module_type ranks_module;   /* watches a node's sidecars, and kills ranks */
extern const struct module_type summary_module; /* folds what all ranks say alike */
extern const struct module_type stores_module;  /* checks and deletes a node's stores */
extern const struct module_type
    store_transfer_module; /* takes stores off a node that runs no worker */

/* False if the module is not to start: it has no configuration, or a malformed one. */
bool job_read_config(const struct module *module, struct job_config *config,
                     struct problem *problem);

/* Sends a "job.answer". Takes over `rest`, which may be NULL. */
void job_send_answer(struct module *module, struct node_answer answer, json_t *rest);

/* Answers a request that cannot be decoded, if it has a number at all. */
enum disposition job_refuse_request(struct module *module, const struct message *request);

#endif
