/* How diagnosis steers a job. Recovery never waits for it. */
#ifndef SIDECAR_SUPERVISOR_DIAGNOSIS_H
#define SIDECAR_SUPERVISOR_DIAGNOSIS_H

#include "sidecar/modules/diagnosis/root.h"

struct job;
struct host;

struct job_diagnosis {
    struct diagnosis_root *root;
    char *history;
    enum domain_kind domain;
    int *loads; /* of the placement, once asked for; NULL again when that changes */
};

/* Reads the rules, the policy, the topology and the history, and gives the hosts their domains. */
int job_diagnosis_open(struct job *job, struct problem *problem);
void job_diagnosis_close(struct job *job);

/* Waits for the probes that diagnosis_root_check_nodes began, and says which hosts are avoided. */
void job_diagnosis_await_check(struct job *job);

void job_diagnosis_report_hang(struct job *job, const struct host *host, int rank);

#endif
