/* Shared by the advisor's files. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_ADVISOR_STATE_H
#define SIDECAR_MODULES_DIAGNOSIS_ADVISOR_STATE_H

#include "sidecar/modules/diagnosis/advisor.h"
#include "sidecar/modules/diagnosis/correlator.h"
#include "sidecar/modules/diagnosis/protocol.h"
#include "sidecar/modules/diagnosis/recurrence.h"
#include "sidecar/modules/diagnosis/repair_crash.h"

struct advisor {
    struct advisor_options options;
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
void advisor_send(const struct advisor *advisor, const char *node, struct message *message);

bool advisor_sees_repair(const struct advisor *advisor);

/* Applies a verdict to its nodes, decides, acts and records. */
void advisor_decide(struct advisor *advisor, const struct verdict *given);
void advisor_withdraw(struct advisor *advisor, const struct verdict *verdict);

/* Tells of a change from `before`. */
void advisor_note_state(struct advisor *advisor, const struct node_record *node,
                        enum node_state before);

/* Runs its start-up probes; and those of `occasions`, unless it is at work. */
void advisor_check_node(struct advisor *advisor, struct node_record *node, unsigned occasions);

/* Reads the history's confirmations; at the start, its nodes too. */
void advisor_read_history(struct advisor *advisor, bool with_nodes);

/* Has the nodes read their rules again, and take the confirmations. */
void advisor_send_reload(struct advisor *advisor);

void advisor_subscribe_requests(struct module *module);

#endif
