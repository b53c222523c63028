/*
 * Diagnosis as time passes, at one level of the tree: it lets related symptoms gather, has ties
 * probed, and gives each verdict once.
 */
#ifndef SIDECAR_MODULES_DIAGNOSIS_CORRELATOR_H
#define SIDECAR_MODULES_DIAGNOSIS_CORRELATOR_H

#include "diag/diagnose.h"

struct event_base;
struct desk;

/* None of these may call back into the desk, except desk_probe_result from `probe`. */
struct desk_owner {
    void *argument;
    bool is_highest; /* else it probes no tie that may have a wider cause */
    void (*deliver)(void *argument, json_t *verdict);
    void (*withdraw)(void *argument, const json_t *verdict);
    void (*probe)(void *argument, const struct rule *probe, const char *node,
                  const char *component);
    /* These may be NULL. */
    bool (*expects_more)(void *argument);
    switches_above_f switches_above;
};

/* Borrows the rules. */
struct desk *desk_new(struct event_base *base, const struct rules *rules, struct desk_owner owner);
void desk_free(struct desk *desk);
void desk_set_rules(struct desk *desk, const struct rules *rules);

/* Keeps a reference: see struct knowledge. */
void desk_set_confirmations(struct desk *desk, json_t *confirmations);

/* If it is news, a review follows within `patience` seconds. Its time becomes our own. */
void desk_add(struct desk *desk, const struct symptom *symptom, double patience);

/* One of the results of probe.done. */
void desk_probe_result(struct desk *desk, const char *node, const char *component,
                       const json_t *result);

void desk_review(struct desk *desk);
void desk_forget_node(struct desk *desk, const char *node);

/* Whether the verdict's evidence holds the end of a rank. */
bool verdict_ended_a_rank(const json_t *verdict);

/* The same for the same verdict at each review. For g_free(). */
char *verdict_key(const json_t *verdict);

#endif
