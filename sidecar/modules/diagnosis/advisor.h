/*
 * The root's part of diagnosis: it joins symptoms across nodes, keeps the nodes' states, and turns
 * each verdict into an action by the policy. Link with $(ADVISOR_LIBS).
 *
 * It publishes "diagnosis.decided" with each verdict, and answers clients with "diagnosis.answer":
 *   diagnosis.status  {nodes, state, enclave}, each an optional filter: see roll_summary()
 *   diagnosis.drain   {nodes, reason}; `nodes` is a host list. The answer's `nodes` are those known
 *   diagnosis.resume  {nodes}
 *   diagnosis.recall  the history's confirmations have changed
 */
#ifndef SIDECAR_MODULES_DIAGNOSIS_ADVISOR_H
#define SIDECAR_MODULES_DIAGNOSIS_ADVISOR_H

#include "diag/policy.h"
#include "sidecar/modules/diagnosis/fabric.h"
#include "sidecar/modules/diagnosis/verdict_sink.h"
#include "sidecar/overlay/root/tree.h"

/* The job that is advised. */
struct steering {
    void *argument;
    bool (*is_busy)(void *argument, const char *node);
    bool (*fits_without)(void *argument, const json_t *nodes);
    /* With every verdict, once its nodes are in their new states. */
    void (*act)(void *argument, enum action action, const json_t *verdict);
    void (*leave)(void *argument, const json_t *nodes, const char *why); /* with no step lost */
    void (*announce)(void *argument, const char *text);
    void (*state_changed)(void *argument, const struct roll_node *node);
    /* Whether a crash now may be a repair's doing. NULL where no job is repaired. */
    bool (*is_repairing)(void *argument);
};

/* The strings must outlive the advisor. NULL is the shipped file, or none. */
struct advisor_options {
    const char *rules, *policy, *signatures, *topology;
    const char *job, *store;
    const char *const *nodes;
    size_t node_count;
    double node_timeout;
    double network_share; /* of the job's time */
    struct outbox_options outbox;
    struct steering steering;
};

struct advisor;

/* Reads the files. A history that cannot be read gets only a warning. */
struct advisor *advisor_open(struct event_base *base, const struct advisor_options *options,
                             struct problem *problem);

/* After tree_stop. Accepts NULL. */
void advisor_close(struct advisor *advisor);

/* For tree_options.config, under the name of diagnosis_module. */
json_t *advisor_node_config(const struct advisor *advisor);

/* Right after tree_start. */
int advisor_attach(struct advisor *advisor, struct tree *tree, struct problem *problem);

/* Once the tree is ready: has each node run its probes for a job. */
void advisor_check_nodes(struct advisor *advisor);
bool advisor_is_checking(const struct advisor *advisor);

/* Takes each "rank.exit", before the job acts on it: a crash may itself begin a repair. */
void advisor_note_exit(struct advisor *advisor, const struct message *message);

/* Has the symptom diagnosed on its node. */
void advisor_report(struct advisor *advisor, const struct symptom *symptom);

struct roll *advisor_roll(struct advisor *advisor);

/* NULL without one. */
const struct topology *advisor_topology(const struct advisor *advisor);

#endif
