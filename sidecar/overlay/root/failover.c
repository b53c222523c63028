/*
 * Two roots both get every report. The acting one also keeps the other's roster up to date, so that
 * on taking over it need only tell the daemons. If both come to act, as when the link between them
 * was cut, the one that has more nodes alive goes on.
 */
#include "sidecar/overlay/root/root.h"
#include "sidecar/overlay/vertex.h"

static const double CHECKS_IN_HEARTBEAT = 10, MIRROR_PAUSE = 0.02, MIRROR_PAUSE_PER_NODE = 1e-5;

struct succession {
    struct tree *tree;
    struct event *check, *mirror;
    unsigned checks;
    double patient_until;
    uint64_t briefed;             /* that incarnation of the twin */
    json_int_t state, twin_state; /* versions of the roster; 0 for none */
};

static bool is_primary(const struct tree *tree)
{
    return strcmp(tree->daemon->name, ROOT_NAME) == 0;
}

static json_int_t count_alive(const struct tree *tree)
{
    json_int_t count = 0;
    for (guint index = 0; index < tree->plan->nodes->len && tree->ready; index++)
        count += tree->members[index].node->verdict == NODE_ALIVE;
    return count;
}

static json_t *describe_roster(const struct tree *tree)
{
    json_t *nodes = json_object(), *enclaves = json_object();
    for (guint index = 0; index < tree->plan->nodes->len; index++) {
        const struct member *member = &tree->members[index];
        bool alive = member->node->verdict == NODE_ALIVE;
        json_object_set_new(nodes, member->node->name,
                            json_pack("[i, s, b, o]", member->node->verdict,
                                      alive ? "" : member->reason, member->joined,
                                      peer_describe(member->peer)));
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
    int verdict, joined;
    const char *reason;
    json_t *contact;
    if (json_unpack(description, "[i, s, b, o]", &verdict, &reason, &joined, &contact) < 0 ||
        verdict <= NODE_STARTING || verdict > NODE_DEAD)
        return;
    peer_learn(member->peer, contact);
    member->greeted = joined ? member->peer->incarnation : 1;
    member->joined = joined;
    member->peer->given_up = false;
    tree_declare(tree, member, (enum node_verdict)verdict, "%s",
                 *reason ? reason : "it answers again");
    member->peer->given_up = verdict == NODE_DEAD;
}

static void adopt_roster(struct tree *tree, json_t *roster)
{
    const char *name;
    json_t *description;
    tree->planned = true;
    json_object_foreach (json_object_get(roster, "nodes"), name, description)
        if (tree_member(tree, name))
            adopt_node(tree, tree_member(tree, name), description);
    json_object_foreach (json_object_get(roster, "enclaves"), name, description) {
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
    roster_assign_root(tree, NULL);
}

static void speak(struct succession *succession, bool may_mirror)
{
    struct tree *tree = succession->tree;
    bool mirrors =
        may_mirror && tree->acting && tree->ready && succession->twin_state != succession->state;
    peer_tell(tree->daemon->twin, "root.twin",
              json_pack("{s:b, s:I, s:I, s:I, s:o*}", "acting", tree->acting, "alive",
                        count_alive(tree), "version", tree->version, "state", succession->state,
                        "roster", mirrors ? describe_roster(tree) : NULL));
}

static void speak_if_connected(struct succession *succession)
{
    const struct peer *twin = succession->tree->daemon->twin;
    if (link_is_up(twin->links[NETWORK_MAIN].link) || link_is_up(twin->links[NETWORK_SERVICE].link))
        speak(succession, true);
}

static void mirror(LOOP_EVENT, void *succession)
{
    speak_if_connected(succession);
}

void succession_mirror(struct succession *succession)
{
    if (!succession)
        return;
    succession->state = ++succession->tree->version;
    if (!evtimer_pending(succession->mirror, NULL))
        loop_after(succession->mirror,
                   MIRROR_PAUSE + MIRROR_PAUSE_PER_NODE * succession->tree->plan->nodes->len);
}

/* Every daemon gets its assignment anew, which also shows which of them answer. */
static void assert_authority(struct tree *tree)
{
    tree->version = MAX(tree->version, g_get_real_time());
    for (guint index = 0; index < tree->plan->nodes->len; index++)
        plan_touch(tree->plan, tree->members[index].node);
    tree_replan(tree);
}

static void take_over(struct succession *succession)
{
    struct tree *tree = succession->tree;
    tree->acting = true;
    roster_assign_root(tree, NULL);
    if (tree->ready) {
        assert_authority(tree);
        g_autofree char *text =
            g_strdup_printf("the root on %s has taken over", tree->daemon->host);
        place_publish(tree->daemon->home,
                      message_new("tree.notice", json_pack("{s:s}", "text", text)));
    } else {
        roster_begin(tree);
    }
    speak(succession, false);
}

static void step_down(struct succession *succession)
{
    struct tree *tree = succession->tree;
    tree->acting = false;
    succession->state = 0;
    for (guint index = 0; index < tree->plan->nodes->len; index++) {
        judge_dismiss(tree->judge, &tree->members[index]);
        tree->members[index].awaited = 0;
    }
    roster_assign_root(tree, NULL);
}

static bool outranks(const struct tree *tree, json_int_t own, json_int_t twins)
{
    return own > twins || (own == twins && is_primary(tree));
}

static void hear_acting_twin(struct succession *succession, const struct message *message)
{
    struct tree *tree = succession->tree;
    if (tree->acting && outranks(tree, count_alive(tree), message_integer(message, "alive"))) {
        assert_authority(tree);
        return;
    }
    if (tree->acting)
        step_down(succession);
    json_t *roster = json_object_get(message->body, "roster");
    if (!roster || message_integer(message, "state") <= succession->state)
        return;
    succession->state = message_integer(message, "state");
    adopt_roster(tree, roster);
    speak(succession, false);
}

void succession_take(struct succession *succession, const struct message *message)
{
    struct tree *tree = succession->tree;
    json_int_t state = message_integer(message, "state");
    /* The twin is briefed once it has the roster: after each restart, and after either has acted.
     */
    bool follows = tree->acting && state > 0 && !message_flag(message, "acting");
    bool is_new = follows && succession->briefed != tree->daemon->twin->incarnation;
    succession->briefed = follows ? tree->daemon->twin->incarnation : 0;
    succession->patient_until = daemon_now(tree->daemon) + tree->daemon->node_timeout;
    succession->twin_state = state;
    tree->version = MAX(tree->version, message_integer(message, "version"));
    if (message_flag(message, "acting"))
        hear_acting_twin(succession, message);
    else if (!tree->acting && outranks(tree, succession->state, state))
        take_over(succession);
    else if (is_new)
        place_publish(tree->daemon->home, message_new("tree.standby", NULL));
    else if (tree->acting && tree->ready && state == 0)
        loop_soon(succession->mirror);
}

static void check(LOOP_EVENT, void *argument)
{
    struct succession *succession = argument;
    struct tree *tree = succession->tree;
    struct daemon *daemon = tree->daemon;
    loop_after(succession->check, daemon->heartbeat / CHECKS_IN_HEARTBEAT);
    if (tree->stopping)
        return;
    if (!tree->acting &&
        (daemon->twin->was_reset || daemon_now(daemon) > succession->patient_until))
        take_over(succession);
    else if (succession->checks++ % (unsigned)(CHECKS_IN_HEARTBEAT / 2) == 0)
        speak_if_connected(succession);
}

struct succession *succession_new(struct tree *tree)
{
    struct daemon *daemon = tree->daemon;
    struct succession *succession = g_new(struct succession, 1);
    *succession = (struct succession){
        .tree = tree,
        .check = evtimer_new(daemon->setup.base, check, succession),
        .mirror = evtimer_new(daemon->setup.base, mirror, succession),
        .patient_until = daemon_now(daemon) + daemon->node_timeout,
    };
    loop_soon(succession->check);
    return succession;
}

void succession_free(struct succession *succession)
{
    if (!succession)
        return;
    event_free(succession->check);
    event_free(succession->mirror);
    g_free(succession);
}
