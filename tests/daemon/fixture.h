/* A tree of real daemons under tests/daemon/root, seen through its local sockets. One per test. */
#ifndef TESTS_DAEMON_FIXTURE_H
#define TESTS_DAEMON_FIXTURE_H

#include "sidecar/bus/client.h"
#include "tests/support/cluster.h"
#include "tests/support/scratch.h"

#define ROOT_PROGRAM BUILD_DIR "/tests/daemon/root"
#define WITNESS(edition) BUILD_DIR "/tests/daemon/.libs/witness" #edition ".so"
#define WITH_WITNESS                                                                               \
    "--policies '{\"\":{\"modules\":{\"witness\":{\"path\":\"" WITNESS(1) "\"}}}}' "

extern struct process root;

/* Both wait until the tree is ready. The second skips the test where there are no namespaces. */
void start_tree(const char *arguments);
void start_tree_on_hosts(int count, const char *arguments);
void stop_tree(void);

/* Returns once the daemon has taken it in. With `node` NULL, at the root. `prefix` may be NULL. */
struct client *connect_to(const char *node, const char *prefix);

/* `body` is JSON, with single quotes for double. */
struct message *make(const char *type, const char *body, ...) __attribute__((format(printf, 2, 3)));

struct message *ask(struct client *client, const char *to, struct message *request);

/* The next message of that type; others are dropped. */
struct message *expect(struct client *client, const char *type);

/* The answer to "tree.status" from a node, or from the root for NULL. */
json_t *status_of(const char *node);
pid_t pid_of(const char *node);
json_int_t counter_of(const char *node, const char *name);

/* The acting master of an enclave (0) or its replica (1); NULL if there is none. */
const char *master_of(const char *enclave, size_t index);

bool is_running(pid_t pid);
bool root_said(const char *text);

#endif
