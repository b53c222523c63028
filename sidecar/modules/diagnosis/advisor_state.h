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

    struct roll roll;
    struct fabric *fabric;
    struct desk *desk;
    struct recurrences *recurrences;
    json_t *crashes; /* see repair_crash.h */
    struct outbox *outbox;

    struct tree *tree;
    struct module *module;
    GHashTable *unchecked; /* nodes */
    double check_deadline;
};

bool advisor_sees_repair(const struct advisor *advisor);

/* Applies a verdict to its nodes, decides, acts and records. */
void advisor_decide(struct advisor *advisor, const json_t *given);
void advisor_withdraw(struct advisor *advisor, const json_t *verdict);

/* Tells of a change from `before`. */
void advisor_note_state(struct advisor *advisor, const struct roll_node *node,
                        enum node_state before);

/* Runs its start-up probes; and those of `occasions`, unless it is at work. */
void advisor_check_node(struct advisor *advisor, struct roll_node *node, unsigned occasions);

/* Reads the history's confirmations; at the start, its nodes too. */
void advisor_recall(struct advisor *advisor, bool with_nodes);

/* Has the nodes read their rules again, and take the confirmations. */
void advisor_send_reload(struct advisor *advisor);

void advisor_subscribe_requests(struct module *module);

#endif
