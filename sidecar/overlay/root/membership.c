/* The root's dealings with its daemons: greetings, assignments and verdicts. */
#include "sidecar/messages/tree.h"
#include "sidecar/overlay/root/root.h"
#include "sidecar/overlay/vertex.h"
#include "sidecar/util/loop.h"

enum {
    JOINS_AT_ONCE = 64
};

const char *node_verdict_name(enum node_verdict verdict)
{
    static const char *const names[] = {"starting", "alive", "slow", "daemon-lost", "cut", "dead"};
    return names[verdict];
}

struct member *tree_member(const struct tree *tree, const char *host)
{
    const struct plan_node *node = g_hash_table_lookup(tree->plan->nodes_by_name, host);
    return node ? node->owner : NULL;
}

void tree_replan(struct tree *tree)
{
    loop_soon(tree->replan);
}

static json_t *make_assignment(struct tree *tree, const struct plan_node *node, json_int_t version)
{
    json_t *assignment = plan_assignment(tree->plan, node, tree->ready);
    json_object_set_new(assignment, "version", json_integer(version));
    json_t *watch = json_object_get(assignment, "watch");
    if (!tree->planned)
        json_object_clear(watch);
    if (!node && tree->daemon->twin)
        json_object_set_new(watch, tree->daemon->twin->name, json_null());
    if (!node)
        json_object_set_new(json_array_get(json_object_get(assignment, "places"), 0), "acting",
                            json_boolean(tree->acting));
    for (void *each = json_object_iter(watch); each; each = json_object_iter_next(watch, each))
        json_object_iter_set_new(watch, each,
                                 peer_describe(peer_get(tree->daemon, json_object_iter_key(each))));
    return assignment;
}

void roster_begin(struct tree *tree)
{
    tree->ungreeted = tree->plan->nodes->len;
    for (guint index = 0; index < tree->plan->nodes->len; index++)
        launcher_start(tree->launcher, &tree->members[index]);
}

int roster_assign_root(struct tree *tree, struct problem *problem)
{
    tree->plan->root_changed = false;
    json_t *assignment = make_assignment(tree, NULL, ++tree->version);
    int result = daemon_assign(tree->daemon, assignment, problem);
    json_decref(assignment);
    return result;
}

static void send_assignment(struct tree *tree, struct member *member)
{
    member->awaited = ++tree->version;
    peer_tell(member->peer, "link.assign", make_assignment(tree, member->node, member->awaited));
    if (!evtimer_pending(tree->remind, NULL))
        loop_after(tree->remind, tree->daemon->heartbeat);
}

/* A confirmation may be on its way, so the version is only raised by a change. */
void roster_remind(LOOP_EVENT, void *argument)
{
    struct tree *tree = argument;
    for (guint index = 0; index < tree->plan->nodes->len && tree->acting && !tree->stopping;
         index++) {
        struct member *member = &tree->members[index];
        if (!member->awaited || member->node->verdict == NODE_DEAD)
            continue;
        peer_tell(member->peer, "link.assign",
                  make_assignment(tree, member->node, member->awaited));
        loop_after(tree->remind, tree->daemon->heartbeat);
    }
}

static void admit_more(struct tree *tree)
{
    for (; tree->admitted < tree->plan->nodes->len && tree->joining < JOINS_AT_ONCE;
         tree->admitted++) {
        struct member *member = &tree->members[tree->admitted];
        if (member->node->verdict == NODE_DEAD)
            continue;
        tree->joining += member->node->verdict == NODE_STARTING;
        launcher_await_join(tree->launcher, member);
        send_assignment(tree, member);
    }
}

/* The first assignments wait until all have said hello or failed, as they name each other. */
void roster_replan(LOOP_EVENT, void *argument)
{
    struct tree *tree = argument;
    if (tree->ungreeted > 0 || tree->stopping || !tree->acting)
        return;
    tree->plan->root_changed |= !tree->planned;
    tree->planned = true;
    if (tree->plan->root_changed)
        roster_assign_root(tree, NULL);
    for (guint index = 0; index < tree->plan->changed->len; index++) {
        struct plan_node *node = tree->plan->changed->pdata[index];
        node->changed = false;
        if (node->verdict != NODE_DEAD && node->index < tree->admitted)
            send_assignment(tree, node->owner);
    }
    g_ptr_array_set_size(tree->plan->changed, 0);
    admit_more(tree);
    succession_mirror(tree->succession);
    if (tree->ready || tree->joining > 0)
        return;
    tree->ready = true;
    place_catch_up(tree->daemon->home);
    if (tree->options.on_ready)
        tree->options.on_ready(tree->options.argument);
}

static void bury(struct tree *tree, struct member *member)
{
    tree->ungreeted -= !member->greeted;
    member->greeted = MAX(member->greeted, 1);
    judge_dismiss(tree->judge, member);
    launcher_greeted(tree->launcher, member);
    peer_fence(member->peer);
    struct channel *direct = g_hash_table_lookup(tree->daemon->direct, member->node->name);
    if (direct)
        channel_abandon(direct);
}

void tree_declare(struct tree *tree, struct member *member, enum node_verdict verdict,
                  const char *format, ...)
{
    struct plan_node *node = member->node;
    enum node_verdict was = node->verdict;
    if (was == verdict || (was == NODE_DEAD && !tree->daemon->standing) || tree->stopping)
        return;
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    g_autofree char *reason = g_utf8_make_valid(text, -1);
    g_free(member->reason);
    member->reason = g_strdup(reason);
    member->closed &= verdict == NODE_DEAD;

    tree->joining -= was == NODE_STARTING && node->index < tree->admitted;
    plan_set_verdict(tree->plan, node, verdict);
    if (verdict == NODE_DEAD)
        bury(tree, member);
    tree_replan(tree);
    if (was == NODE_STARTING && verdict == NODE_ALIVE)
        return;
    struct tree_liveness change = {.host = node->name,
                                   .path = node->path,
                                   .verdict = node_verdict_name(verdict),
                                   .was = node_verdict_name(was),
                                   .reason = reason,
                                   .closed = member->closed};
    place_publish(tree->daemon->home, tree_liveness_encode(&change));
    if (tree->options.on_verdict)
        tree->options.on_verdict(tree->options.argument, node->name, verdict, reason);
}

static void take_hello(struct tree *tree, struct member *member)
{
    if (tree->stopping) {
        peer_tell(member->peer, "link.end", json_pack("{s:s}", "reason", "stopped"));
        return;
    }
    if (member->greeted == member->peer->incarnation) {
        /* The daemons of a standing tree go on greeting until their masters speak for a root. */
        if (!tree->daemon->standing)
            peer_tell(member->peer, "link.here", NULL);
        return;
    }
    tree->ungreeted -= !member->greeted;
    member->greeted = member->peer->incarnation;
    member->joined = false;
    launcher_greeted(tree->launcher, member);
    tree_replan(tree);
    if (member->node->verdict == NODE_DEAD)
        tree_declare(tree, member, NODE_DAEMON_LOST, "it is back, and its daemon is joining");
    if (!tree->planned)
        return;
    judge_dismiss(tree->judge, member);
    launcher_await_join(tree->launcher, member);
    plan_touch(tree->plan, member->node);
    if (member->node->verdict != NODE_STARTING)
        tree_declare(tree, member, NODE_DAEMON_LOST, "its daemon has ended, but the node answers");
}

static void take_confirmation(struct tree *tree, struct member *member,
                              const struct message *message)
{
    bool restarted = member->node->verdict != NODE_STARTING;
    const char *error = message_text(message, "error");
    if (*error && !restarted)
        tree_declare(tree, member, NODE_DEAD, "its daemon could not be started: %s", error);
    if (message_integer(message, "version") >= member->awaited)
        member->awaited = 0;
    if (member->joined || *error || member->greeted != member->peer->incarnation)
        return;
    member->joined = true;
    member->launching = false;
    member->launch_deadline = 0;
    judge_dismiss(tree->judge, member);
    channels_resume(member->peer, false);
    json_t *body = json_pack("{s:s, s:s, s:b}", "host", member->node->name, "path",
                             member->node->path, "restarted", restarted);
    place_publish(tree->daemon->home, message_new("tree.joined", body));
    tree_declare(tree, member, NODE_ALIVE, "%s", restarted ? "its daemon was restarted" : "");
}

static void tell_location(struct tree *tree, struct peer *asker, const char *host)
{
    const struct member *member = tree_member(tree, host);
    bool known = member && member->node->verdict != NODE_DEAD;
    peer_tell(asker, "link.located",
              json_pack("{s:s, s:o*}", "host", host, "contact",
                        known ? peer_describe(member->peer) : NULL));
}

void roster_take_control(void *argument, struct peer *peer, const struct hop *hop,
                         const struct message *message)
{
    struct tree *tree = argument;
    struct member *member = tree_member(tree, peer->name);
    const char *type = message->type;
    if (peer == tree->daemon->twin)
        succession_take(tree->succession, message);
    else if (!tree->acting)
        return;
    else if (strcmp(type, "root.suspect") == 0)
        judge_complaint(tree->judge, peer, message);
    else if (!member)
        peer_fence(peer);
    else if (strcmp(type, "root.hello") == 0)
        take_hello(tree, member);
    else if (strcmp(type, "root.assigned") == 0)
        take_confirmation(tree, member, message);
    else if (strcmp(type, "root.pong") == 0)
        judge_answer(tree->judge, member, hop->network, message);
    else if (strcmp(type, "root.ping") == 0)
        peer_tell_on(peer, hop->network, "link.here", NULL);
    else if (strcmp(type, "root.locate") == 0)
        tell_location(tree, peer, message_text(message, "host"));
    else
        tree->daemon->counters.stray++;
}
