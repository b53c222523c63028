/*
 * A verdict is one diagnosis: a cause, the evidence for it and, once the root has it, the decision.
 * It is JSON only on the bus, in the history and for --on-fault; ftckpt-rules(5) lists the keys.
 */
#ifndef DIAG_VERDICT_H
#define DIAG_VERDICT_H

#include "diag/rules.h"
#include "diag/symptom.h"

#include <stdio.h>

#define CAUSE_UNEXPLAINED "unexplained"

struct verdict_evidence {
    struct symptom symptom;
    GPtrArray *chain; /* the rules' names from the cause to the symptom; shared between copies */
};

struct probe_result {
    char probe[256];
    char outcome[16];
    char output[512];
    double seconds;
};

/* It owns its texts and arrays. Arrays of names are made by names_new(). */
struct verdict {
    char *cause;
    char *class, *component, *place; /* of the most telling symptom */
    char *advice;                    /* may be NULL */
    enum scope scope;
    enum severity severity;
    enum harm harm;
    double time; /* of that symptom, or of the decision once there is one */
    GPtrArray *nodes;
    GArray *ranks;            /* of int */
    GArray *evidence;         /* of struct verdict_evidence, the most telling first */
    int omitted;              /* symptoms beyond those in `evidence` */
    GPtrArray *alternatives;  /* causes that tie with it; may be NULL */
    GPtrArray *probes_wanted; /* to break that tie; may be NULL */
    GArray *probes;           /* of struct probe_result */
    bool trusted;             /* the kernel or the hardware itself said it */
    bool shared;              /* other nodes may have the same cause, so the root must judge it */
    bool exact;               /* no smaller explanation exists */
    bool confirmed;           /* by a probe that failed */

    /* The root adds the rest. */
    GPtrArray *influence; /* of a network fault: a grade, its host list, and so on; may be NULL */
    double slowdown;      /* of the job, in percent; NAN if it is not known */
    int offence;          /* what it counts against its node */
    int times;            /* FACT_TIMES; 0 if the policy was not asked */
    char *action;         /* NULL until it is decided, and so are the next two */
    char *policy;         /* the line that chose the action */
    char *job;
    double seconds; /* from the last symptom to the decision */
};

/* With no node and no evidence yet. */
struct verdict *verdict_new(const char *cause, const char *class, const char *component,
                            const char *place);
struct verdict *verdict_copy(const struct verdict *verdict);
void verdict_free(struct verdict *verdict);

typedef struct verdict Verdict;
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Verdict, verdict_free)

static inline GPtrArray *names_new(void)
{
    return g_ptr_array_new_with_free_func(g_free);
}

static inline struct verdict_evidence *verdict_evidence(const struct verdict *verdict, guint index)
{
    return &g_array_index(verdict->evidence, struct verdict_evidence, index);
}

static inline const char *verdict_first_node(const struct verdict *verdict)
{
    return verdict->nodes->len ? verdict->nodes->pdata[0] : "";
}

/* The most telling symptom; an empty one if there is no evidence. */
const struct symptom *verdict_lead(const struct verdict *verdict);

/* Whether its evidence holds the end of a rank. */
bool verdict_ended_a_rank(const struct verdict *verdict);

/* The same for the same fault, however often it is diagnosed. For g_free(). */
char *verdict_key(const struct verdict *verdict);

json_t *verdict_to_json(const struct verdict *verdict);
json_t *evidence_to_json(const GArray *evidence);
json_t *probe_result_to_json(const struct probe_result *result);

/* NULL, or false, if a member is missing or of the wrong kind. Unknown members are ignored. */
struct verdict *verdict_from_json(const json_t *json);
bool probe_result_from_json(const json_t *json, struct probe_result *result);

/* One line, for g_free(): "memory.failed DIMM_A1 on n3 (hw.memory.uncorrected, fatal)". */
char *verdict_summary(const struct verdict *verdict);

/* The summary, then the chain of evidence and whatever was decided. */
void verdict_print(FILE *stream, const struct verdict *verdict);

#endif
