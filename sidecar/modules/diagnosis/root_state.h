/* Shared by the diagnosis root's files. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_ROOT_STATE_H
#define SIDECAR_MODULES_DIAGNOSIS_ROOT_STATE_H

#include "sidecar/modules/diagnosis/correlator.h"
#include "sidecar/modules/diagnosis/protocol.h"
#include "sidecar/modules/diagnosis/recurrence.h"
#include "sidecar/modules/diagnosis/repair_crash.h"
#include "sidecar/modules/diagnosis/root.h"

struct diagnosis_root {
    struct diagnosis_root_options options;
    struct rules *rules;
    struct policy *policy;
    struct topology *topology;
    json_t *confirmations;
    char *files_stamp; /* of the site's files, when they were last read */

    struct node_table table;
    struct fabric *fabric;
    struct correlator *correlator;
    struct recurrences *recurrences;
    json_t *crashes; /* see repair_crash.h */
    struct verdict_sink *sink;

    struct tree *tree;
    struct module *module;
    GHashTable *unchecked; /* nodes */
    double check_deadline;
};

/* Drops the message if the tree has stopped, or has no such node. */
void diagnosis_root_send(const struct diagnosis_root *root, const char *node,
                         struct message *message);

bool diagnosis_root_sees_repair(const struct diagnosis_root *root);

/* Applies a verdict to its nodes, decides, acts and records. */
void diagnosis_root_decide(struct diagnosis_root *root, const struct verdict *given);
void diagnosis_root_withdraw(struct diagnosis_root *root, const struct verdict *verdict);

/* Tells of a change from `before`. */
void diagnosis_root_note_state(struct diagnosis_root *root, const struct node_record *node,
                               enum node_state before);

/* Runs its start-up probes; and those of `occasions`, unless it is at work. */
void diagnosis_root_check_node(struct diagnosis_root *root, struct node_record *node,
                               unsigned occasions);

/* Reads the history's confirmations; at the start, its nodes too. */
void diagnosis_root_read_history(struct diagnosis_root *root, bool with_nodes);

/* Has the nodes read their rules again, and take the confirmations. */
void diagnosis_root_send_reload(struct diagnosis_root *root);

void diagnosis_root_subscribe_requests(struct module *module);

#endif
