/* Separate hosts for a test: "head" and n1..nN, as tests/support/nscluster makes them. */
#ifndef TESTS_SUPPORT_CLUSTER_H
#define TESTS_SUPPORT_CLUSTER_H

#include "tests/support/process.h"

/* Skips the test where the kernel refuses namespaces. It all vanishes when the test ends. */
void cluster_boot(int hosts);

/*
 * Like process_start and process_run, on the head. There, `nscluster ssh n1 COMMAND` reaches a
 * host, and mpirun and ftrun use it as their agent. Each host has its own /dev/shm and /var/tmp.
 */
struct process cluster_start(const char *format, ...) __attribute__((format(printf, 1, 2)));
struct process cluster_run(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* What to put before a command for it to run on the head. */
const char *cluster_entry(void);

/* An nscluster command that must succeed, such as "kill n2", "cut n3 svc" or "boot n2". */
void cluster_do(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* Sends a signal to the command that cluster_start began. */
void cluster_signal(const struct process *process, int number);

/* The processes on a host whose command has that name, as that host numbers them, one a line. */
const char *cluster_pids(const char *host, const char *name);

/* Whether all that was started on the cluster has ended. */
bool cluster_is_idle(void);

#endif
