/*
 * The standby root. Both roots get every report, but only one acts. That one sends the other its
 * membership after each change, so that a takeover need only send out the assignments again.
 *
 * Each root tells the other its state twice a heartbeat. If neither acts, the one with the newer
 * membership begins to. A passive root also takes over when the other's link is reset, or after a
 * node timeout of silence. There is no quorum, so both act while they are cut apart; when they meet
 * again, the one with more nodes alive goes on. The primary wins each tie.
 */
#include "sidecar/messages/tree.h"
#include "sidecar/overlay/root/root.h"
#include "sidecar/overlay/vertex.h"

static const double CHECKS_IN_HEARTBEAT = 10, MIRROR_PAUSE = 0.02, MIRROR_PAUSE_PER_NODE = 1e-5;

struct failover {
    struct tree *tree;
    struct event *check, *mirror;
    unsigned checks;
    double patient_until; /* a passive root takes over then */
    uint64_t synced;      /* the other root's incarnation for which "tree.standby" was published */
    json_int_t state;     /* the version of our membership; 0 for none */
    json_int_t other_state;
};

static bool is_primary(const struct tree *tree)
{
    return strcmp(tree->daemon->name, ROOT_NAME) == 0;
}

static json_int_t count_alive(const struct tree *tree)
{
    json_int_t count = 0;
    for (guint index = 0; index < tree->plan->nodes->len && tree->ready; index++)
        count += tree->members[index].node->liveness == NODE_ALIVE;
    return count;
}

static json_t *describe_membership(const struct tree *tree)
{
    json_t *nodes = json_object(), *enclaves = json_object();
    for (guint index = 0; index < tree->plan->nodes->len; index++) {
        const struct member *member = &tree->members[index];
        bool alive = member->node->liveness == NODE_ALIVE;
        json_object_set_new(nodes, member->node->name,
                            json_pack("[i, s, b, o, b]", member->node->liveness,
                                      alive ? "" : member->reason, member->joined,
                                      peer_describe(member->peer), member->closed));
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, tree->plan->enclaves_by_path);
    for (void *path, *value; g_hash_table_iter_next(&each, &path, &value);) {
        const struct enclave *enclave = value;
        json_object_set_new(enclaves, path,
                            json_pack("[o, O]", plan_master_names(enclave), enclave->policy));
    }
    return json_pack("{s:o, s:o}", "nodes", nodes, "enclaves", enclaves);
}

static void adopt_node(struct tree *tree, struct member *member, json_t *description)
{
    int liveness, joined;
    const char *reason;
    json_t *contact;
    if (json_unpack(description, "[i, s, b, o]", &liveness, &reason, &joined, &contact) < 0 ||
        liveness <= NODE_STARTING || liveness > NODE_DEAD)
        return;
    peer_learn(member->peer, contact);
    member->greeted = joined ? member->peer->incarnation : 1;
    member->joined = joined;
    member->closed = json_is_true(json_array_get(description, 4)); /* 0.1.0 leaves it out */
    member->peer->given_up = false;
    membership_declare(tree, member, (enum node_liveness)liveness,
                       *reason ? reason : "it answers again");
    member->peer->given_up = liveness == NODE_DEAD;
}

static void adopt_membership(struct tree *tree, const json_t *membership)
{
    const char *name;
    json_t *description;
    tree->planned = true;
    json_object_foreach (json_object_get(membership, "nodes"), name, description)
        if (member_find(tree->plan, name))
            adopt_node(tree, member_find(tree->plan, name), description);
    json_object_foreach (json_object_get(membership, "enclaves"), name, description) {
        struct enclave *enclave = plan_find_enclave(tree->plan, name);
        if (!enclave)
            continue;
        plan_set_masters(tree->plan, enclave, json_array_get(description, 0));
        json_object_clear(enclave->policy);
        json_object_update(enclave->policy, json_array_get(description, 1));
    }
    tree->ungreeted = tree->joining = 0;
    tree->admitted = tree->plan->nodes->len;
    tree->ready = true;
    membership_assign_root(tree, NULL);
}

static void send_state(struct failover *failover, bool may_mirror)
{
    struct tree *tree = failover->tree;
    bool mirrors =
        may_mirror && tree->role.acting && tree->ready && failover->other_state != failover->state;
    json_auto_t *membership = mirrors ? describe_membership(tree) : NULL;
    struct root_state own = {.acting = tree->role.acting,
                             .alive = count_alive(tree),
                             .version = tree->version,
                             .state = failover->state,
                             .roster = membership};
    peer_tell(tree->daemon->other_root, root_state_encode(&own));
}

static void send_state_if_connected(struct failover *failover)
{
    const struct peer *other_root = failover->tree->daemon->other_root;
    if (link_is_up(other_root->links[NETWORK_MAIN].link) ||
        link_is_up(other_root->links[NETWORK_SERVICE].link))
        send_state(failover, true);
}

static void mirror(LOOP_EVENT, void *failover)
{
    send_state_if_connected(failover);
}

static void failover_mirror(struct failover *failover)
{
    failover->state = ++failover->tree->version;
    if (!evtimer_pending(failover->mirror, NULL))
        loop_after(failover->mirror,
                   MIRROR_PAUSE + MIRROR_PAUSE_PER_NODE * failover->tree->plan->nodes->len);
}

/* Every daemon gets its assignment anew, which also shows which of them answer. */
static void reassign_all(struct tree *tree)
{
    tree->version = MAX(tree->version, g_get_real_time());
    for (guint index = 0; index < tree->plan->nodes->len; index++)
        plan_touch(tree->plan, tree->members[index].node);
    loop_soon(tree->replan);
}

static void take_over(struct failover *failover)
{
    struct tree *tree = failover->tree;
    tree->role.acting = true;
    membership_assign_root(tree, NULL);
    if (tree->ready) {
        reassign_all(tree);
        g_autofree char *text =
            g_strdup_printf("the root on %s has taken over", tree->daemon->host);
        vertex_publish(tree->daemon->home, tree_notice_encode(&(struct tree_notice){text}));
    } else {
        membership_begin(tree);
    }
    send_state(failover, false);
}

static void step_down(struct failover *failover)
{
    struct tree *tree = failover->tree;
    tree->role.acting = false;
    failover->state = 0;
    for (guint index = 0; index < tree->plan->nodes->len; index++) {
        detector_dismiss(tree->detector, &tree->members[index]);
        tree->members[index].awaited = 0;
    }
    membership_assign_root(tree, NULL);
}

static bool outranks(const struct tree *tree, json_int_t own, json_int_t others)
{
    return own > others || (own == others && is_primary(tree));
}

static void hear_acting_root(struct failover *failover, const struct root_state *other)
{
    struct tree *tree = failover->tree;
    if (tree->role.acting && outranks(tree, count_alive(tree), other->alive)) {
        reassign_all(tree);
        return;
    }
    if (tree->role.acting)
        step_down(failover);
    if (!other->roster || other->state <= failover->state)
        return;
    failover->state = other->state;
    adopt_membership(tree, other->roster);
    send_state(failover, false);
}

static void failover_take(struct failover *failover, const struct message *message)
{
    struct tree *tree = failover->tree;
    struct root_state other;
    if (!root_state_decode(message, &other))
        return;
    json_int_t state = other.state;
    /* The modules send their state once the other root has the membership and follows. They do so
     * again after it has restarted, or has acted on its own. */
    bool follows = tree->role.acting && state > 0 && !other.acting;
    bool is_new = follows && failover->synced != tree->daemon->other_root->incarnation;
    failover->synced = follows ? tree->daemon->other_root->incarnation : 0;
    failover->patient_until = daemon_now(tree->daemon) + tree->daemon->node_timeout;
    failover->other_state = state;
    tree->version = MAX(tree->version, other.version);
    if (other.acting)
        hear_acting_root(failover, &other);
    else if (!tree->role.acting && outranks(tree, failover->state, state))
        take_over(failover);
    else if (is_new)
        vertex_publish(tree->daemon->home, message_new("tree.standby", NULL));
    else if (tree->role.acting && tree->ready && state == 0)
        loop_soon(failover->mirror);
}

static void check(LOOP_EVENT, void *argument)
{
    struct failover *failover = argument;
    struct tree *tree = failover->tree;
    struct daemon *daemon = tree->daemon;
    loop_after(failover->check, daemon->heartbeat / CHECKS_IN_HEARTBEAT);
    if (tree->role.stopping)
        return;
    if (!tree->role.acting &&
        (daemon->other_root->was_reset || daemon_now(daemon) > failover->patient_until))
        take_over(failover);
    else if (failover->checks++ % (unsigned)(CHECKS_IN_HEARTBEAT / 2) == 0)
        send_state_if_connected(failover);
}

static struct failover *failover_new(struct tree *tree)
{
    struct daemon *daemon = tree->daemon;
    struct failover *failover = g_new(struct failover, 1);
    *failover = (struct failover){
        .tree = tree,
        .check = evtimer_new(daemon->setup.base, check, failover),
        .mirror = evtimer_new(daemon->setup.base, mirror, failover),
        .patient_until = daemon_now(daemon) + daemon->node_timeout,
    };
    loop_soon(failover->check);
    return failover;
}

static void failover_free(struct failover *failover)
{
    event_free(failover->check);
    event_free(failover->mirror);
    g_free(failover);
}

const struct failover_hooks root_failover = {failover_new, failover_free, failover_take,
                                             failover_mirror};

void tree_tell_other_root(struct tree *tree, struct message *message)
{
    vertex_tell_other_root(tree->daemon->home, message);
}

bool tree_other_root_keeps_up(const struct tree *tree)
{
    return channel_bytes(channel_direct(tree->daemon, tree->daemon->other_root->name)) == 0;
}
