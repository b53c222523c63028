/*
 * Where an agent such as ssh starts the daemons of a tree of more than 32 nodes,
 * each master starts those just below it. So no host runs more than a few dozen agents.
 *
 * Nodes may be unable to reach each other that way. Where a master fails, the root tries by itself.
 * It also does every restart.
 */
#include "sidecar/overlay/root/bootstrap_state.h"
#include "sidecar/util/remote_shell.h"

static void order_start(struct launcher *launcher, struct member *member, struct member *starter)
{
    g_auto(GStrv) words = launcher_command(launcher, member);
    json_auto_t *command = json_from_paths(words, g_strv_length(words));
    member->starter = starter;
    member->delegated = ++launcher->incarnation;
    launcher_await_join(launcher, member);
    member_tell(starter, link_start_encode(&(struct link_start){
                             member->node->name, (int64_t)member->delegated, command}));
}

bool masters_take_start(struct launcher *launcher, struct member *member)
{
    const struct plan *plan = launcher->setup.plan;
    if (launcher->options.launcher != LAUNCH_AGENT || plan->nodes->len <= PLAN_MAX_FANOUT ||
        !remote_shell_works_between_nodes() || member->delegated ||
        member->node->liveness != NODE_STARTING)
        return false;
    const struct plan_node *above = plan_node_above(member->node);
    if (!above || host_is_local(member->node->name))
        return false;
    struct member *starter = above->owner;
    if (starter->greeted)
        order_start(launcher, member, starter);
    else
        starter->waiters = g_slist_prepend(starter->waiters, member);
    return true;
}

void masters_release_waiters(struct launcher *launcher, struct member *starter)
{
    for (GSList *each = starter->waiters; each; each = each->next)
        g_queue_push_head(&launcher->waiting, each->data);
    g_clear_pointer(&starter->waiters, g_slist_free);
}

void launcher_give_up(struct member *member)
{
    const struct member *starter = g_steal_pointer(&member->starter);
    if (starter && starter->node->liveness != NODE_DEAD)
        member_tell(starter, link_start_encode(&(struct link_start){
                                 member->node->name, (int64_t)member->delegated, NULL}));
}

bool masters_retry(struct launcher *launcher, struct member *member)
{
    if (!member->starter || member->greeted)
        return false;
    launcher_give_up(member);
    launcher_greeted(launcher, member);
    launcher_start(launcher, member);
    return true;
}

void launcher_take_ended(struct launcher *launcher, const struct member *starter,
                         const struct message *message)
{
    struct root_ended ended;
    struct member *member =
        root_ended_decode(message, &ended) ? member_find(launcher->setup.plan, ended.host) : NULL;
    if (!member || member->starter != starter || masters_retry(launcher, member))
        return;
    member->starter = NULL;
    launcher_note_end(launcher, member, ended.why);
}
