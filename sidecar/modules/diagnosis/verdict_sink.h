/* Where verdicts go once they are acted on: the history, and --on-fault. Neither holds up a job. */
#ifndef SIDECAR_MODULES_DIAGNOSIS_VERDICT_SINK_H
#define SIDECAR_MODULES_DIAGNOSIS_VERDICT_SINK_H

#include <jansson.h>
#include <stdbool.h>

struct event_base;
struct outbox;

/* Any may be NULL but `warn`. The functions are called on another thread too. */
struct outbox_options {
    const char *history;
    const char *on_fault; /* a shell command */
    void (*warn)(const char *text);
    void (*isolate)(const char *node, const char *reason); /* of a faulty node; it may block */
};

struct outbox *outbox_new(struct event_base *base, const struct outbox_options *options);

/* A standby root records a verdict, but does not `tell` of it. */
void outbox_post(struct outbox *outbox, const json_t *verdict, bool tell);

/* Waits, for a bounded time, until all is out. Accepts NULL. */
void outbox_close(struct outbox *outbox);

#endif
