/* What the root knows of each node. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_NODE_TABLE_H
#define SIDECAR_MODULES_DIAGNOSIS_NODE_TABLE_H

#include "diag/states.h"

#include <glib.h>
#include <jansson.h>

struct roll_node {
    char *name;
    enum node_state state;
    char *reason;   /* for a state that is not good; may be NULL */
    bool by_hand;   /* it is faulty because a person drained it */
    bool checked;   /* it has passed its probes since it last came up */
    bool shunned;   /* the job has left it, and returns only if nothing else is left */
    int offences;   /* in earlier jobs */
    int charged;    /* offences in this job */
    double lost_at; /* on the monotonic clock; 0 while it answers */
    json_t *harms;  /* {key of a standing verdict: its harm}; may be NULL */
};

struct roll {
    GPtrArray *nodes; /* in the order given */
    GHashTable *by_name;
};

void roll_init(struct roll *roll, const char *const *names, size_t count);
void roll_clear(struct roll *roll);
struct roll_node *roll_find(const struct roll *roll, const char *name);

/* Takes in what history_nodes() gave. */
void roll_recall(struct roll *roll, const json_t *history);

void roll_step(struct roll_node *node, enum node_event event);
void roll_harm(struct roll_node *node, const char *key, enum harm harm, const char *reason);
void roll_withdraw(struct roll_node *node, const char *key);
void roll_drain(struct roll_node *node, const char *reason);
void roll_repair(struct roll_node *node);

/* Nodes with the least get work first. 0 for a healthy one with a clean record. */
int roll_penalty(const struct roll_node *node);
bool roll_is_repeat_offender(const struct roll_node *node);

/* {states: {name: {count, nodes}}, reasons: [{node, state, reason}]}; a few of the worst reasons.
 */
json_t *roll_summary(const GPtrArray *nodes);

#endif
