/* A server's part of one launch. Everything here belongs to the server's main thread. */
#ifndef SIDECAR_PMIX_SERVER_LAUNCH_H
#define SIDECAR_PMIX_SERVER_LAUNCH_H

#include "sidecar/pmix/plan.h"
#include "sidecar/pmix/port.h"

#include <sys/resource.h>
#include <sys/types.h>

/* What the launches of a server share. */
struct node {
    struct event_base *base;
    struct port *port;
    char *directory;           /* for PMIx's and MPI's files */
    char **environment;        /* of the login */
    struct rlimit descriptors; /* likewise */
    GPtrArray *launches;
};

struct local_process {
    int process;
    pid_t pid;      /* 0 unless it runs */
    bool connected; /* to the PMIx library */
    char *cpus;     /* as "0-3"; NULL if it is not bound */
    struct stream *streams[2];
};

struct node_launch {
    struct node *node;
    struct pmix_plan plan;
    int host;
    char *directory; /* MPI's */
    struct sender *front;
    GHashTable *peers; /* senders, by host */
    bool *lost;        /* by host */

    struct local_process *processes;
    int count;
    int running, open_streams;
    bool started, registered, stopping;
    bool abandoned; /* by its front end */
    struct event *deadline;

    int64_t credit; /* for output */
    struct bufferevent *input;
    struct exchange *exchange;
};

/* Passes the plan on, and starts the processes once the front end is reached. NULL if malformed. */
struct node_launch *node_launch_begin(struct node *node, const struct message *message);
void node_launch_free(struct node_launch *launch);

/* Ends its processes, politely at first. */
void node_launch_stop(struct node_launch *launch);

/* Takes note of those of its processes that have ended. */
void node_launch_reap(struct node_launch *launch);

/* After a process or a stream has ended. */
void node_launch_check_end(struct node_launch *launch);

/* Whether nothing of it is left to wait for. */
bool node_launch_is_over(const struct node_launch *launch);

void node_launch_lose(struct node_launch *launch, const struct server_lost *lost);

/* Has the front end stop all hosts, and exit with that status. */
void node_launch_fail(struct node_launch *launch, int status);

/* Takes over a message for another server. */
void node_launch_send(struct node_launch *launch, int host, struct message *message);

#endif
