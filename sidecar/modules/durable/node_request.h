/* One request to the durable module of every node, and the sum of their answers. */
#ifndef SIDECAR_MODULES_DURABLE_NODE_REQUEST_H
#define SIDECAR_MODULES_DURABLE_NODE_REQUEST_H

#include "sidecar/overlay/root/tree.h"

#include <glib.h>

struct errand {
    /* Set by the caller. */
    struct tree *tree;
    struct module *root;

    int64_t number;
    struct message *request; /* NULL when there is none */
    GHashTable *awaited;     /* names of hosts */
    double heard_at;

    GArray *ranks, *generations;
    bool failed, full, damaged;
    bool host_lost;
    struct problem problem; /* the first */
};

void errand_init(struct errand *errand);
void errand_clear(struct errand *errand);

/* Takes over `body`. Asks each of `hosts`, a list ending with NULL, that is not dead. */
void errand_start(struct errand *errand, char *const *hosts, const char *type, json_t *body);
void errand_cancel(struct errand *errand);

/* Takes "durable.answer", "tree.verdict" and "tree.joined". */
void errand_hear(struct errand *errand, const struct message *message);

/* Whether all have answered or died. Fails it once none has advanced for `patience` seconds. */
bool errand_is_over(struct errand *errand, double patience);

#endif
