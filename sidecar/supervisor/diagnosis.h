/* How diagnosis steers a job. Recovery never waits for it. */
#ifndef SIDECAR_SUPERVISOR_DIAGNOSIS_H
#define SIDECAR_SUPERVISOR_DIAGNOSIS_H

#include "sidecar/modules/diagnosis/advisor.h"

struct job;
struct host;

struct advice {
    struct advisor *advisor;
    char *history;
    enum domain_kind domain;
    int *loads; /* of the placement, once asked for; NULL again when that changes */
};

/* Reads the rules, the policy, the topology and the history, and gives the hosts their domains. */
int advice_open(struct job *job, struct problem *problem);
void advice_close(struct job *job);

/* Waits for the probes that advisor_check_nodes began, and says which hosts are avoided. */
void advice_await_check(struct job *job);

void advice_report_hang(struct job *job, const struct host *host, int rank);

#endif
