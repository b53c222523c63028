/* The parts of "ftbench tree". */
#ifndef BENCH_TREE_H
#define BENCH_TREE_H

#include "bench/commands.h"
#include "sidecar/overlay/root/tree.h"

/* In memory shared with the processes that hold the simulated nodes. */
struct arrivals {
    _Atomic int64_t count;
    _Atomic int64_t latest_ns; /* set by the last node */
};

/* Processes that each run the real daemon code for many nodes, on real loopback sockets. */
struct simulator;
struct simulator *simulator_new(int node_count, struct problem *problem);
void simulator_free(struct simulator *simulator);
void simulator_launch(struct simulator *simulator, const json_t *boot);

/*
 * A simulated node counts each "bench.command" here, and answers "bench.break" with the report
 * "fault.bench" {at}, on the monotonic clock.
 */
struct arrivals *simulator_arrivals(struct simulator *simulator);

/* A root, and what it has been told. */
struct bench_root {
    struct event_base *base;
    struct tree *tree;
    struct module *module;
    struct simulator *simulator; /* or NULL for real daemons */
    bool ready;
    int verdicts;
    struct problem first_verdict;
    double fault_delay; /* of the latest */
    int64_t frames;     /* received by the root, as of the latest "tree.status" */
};

/* Returns when the tree is ready. After a failure too, call bench_root_stop. */
int bench_root_start(struct bench_root *root, int node_count, unsigned fanout,
                     struct problem *problem);
void bench_root_stop(struct bench_root *root);
void bench_root_run(struct bench_root *root, double seconds);

int bench_tree_idle(struct report *report, double seconds, struct problem *problem);
int bench_tree_saturated(struct report *report, double seconds, struct problem *problem);

#endif
