/*
 * A watcher's complaint only opens an examination. The root then asks the daemon on each network,
 * and knocks on its port: a kernel answers that however busy the node is, so load alone can never
 * make a node dead.
 */
#include "sidecar/overlay/root/root.h"
#include "sidecar/overlay/vertex.h"
#include "sidecar/util/loop.h"

/* Just after a connection closed, the verdict is urgent and the knocks are quick. */
static const double URGENT_SECONDS = 2, URGENT_PAUSE = 0.005, URGENT_PATIENCE = 0.03;
static const double PAUSES_IN_HEARTBEAT = 10;

/* The kernel of a node that is going down still refuses connections for a moment. */
static const double LOST_AFTER_SECONDS = 1;

static const double TIMEOUTS_TO_SLOW = 0.7, TIMEOUTS_TO_REPLACE = 2;
static const double FIRST_RESTART_PAUSE = 0.1, NOTICE_PAUSE = 600;

struct exam {
    json_int_t id;
    double began, pinged;
    double silent_since, main_silent_since; /* of the daemon */
    double kernel_heard;
    bool closed;  /* its connections were closed from its end */
    bool by_node; /* a node complained, and not just the root */
    struct knock knocks[NETWORKS];
};

struct judge {
    struct tree *tree;
    GPtrArray *suspects;
    struct event *timer;
    json_int_t last_id;
    double next_notice;
};

static double now(const struct judge *judge)
{
    return daemon_now(judge->tree->daemon);
}

void judge_dismiss(struct judge *judge, struct member *member)
{
    if (!member->exam)
        return;
    for (unsigned network = 0; network < NETWORKS; network++)
        knock_clear(&member->exam->knocks[network]);
    g_clear_pointer(&member->exam, g_free);
    member->node->suspected = false;
    g_ptr_array_remove_fast(judge->suspects, member);
}

static void restart_daemon(struct judge *judge, struct member *member)
{
    double timeout = judge->tree->daemon->node_timeout, since = now(judge) - member->launched_at;
    if (member->launching || since < member->launch_pause)
        return;
    bool again = member->launch_failure || since < timeout;
    member->launch_pause =
        again ? CLAMP(2 * member->launch_pause, FIRST_RESTART_PAUSE, timeout) : 0;
    launcher_start(judge->tree->launcher, member);
}

/* A root that hears nobody on the main network is more likely cut off itself. */
static bool root_hears_main(const struct judge *judge)
{
    const struct daemon *daemon = judge->tree->daemon;
    GHashTableIter each;
    g_hash_table_iter_init(&each, daemon->peers);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct peer *peer = value;
        if (peer->watched && !host_is_local(peer->name) &&
            now(judge) - peer->links[NETWORK_MAIN].heard <
                HEARTBEATS_TO_SUSPECT * daemon->heartbeat)
            return true;
    }
    return false;
}

struct findings {
    double age;
    bool urgent;
    bool refused, open; /* on some network */
    unsigned misses;    /* on every network */
};

static struct findings gather(struct judge *judge, struct member *member)
{
    const struct daemon *daemon = judge->tree->daemon;
    struct exam *exam = member->exam;
    struct peer *peer = member->peer;
    struct findings found = {.age = now(judge) - exam->began, .misses = UINT_MAX};
    found.urgent = exam->closed && found.age < URGENT_SECONDS;
    if (now(judge) - exam->pinged >= daemon->heartbeat / 2) {
        exam->pinged = now(judge);
        peer_tell(peer, "link.ping", json_pack("{s:I}", "exam", exam->id));
    }
    for (unsigned network = 0; network < daemon->network_count; network++) {
        enum knock_answer answer =
            knock_poll(&exam->knocks[network], &peer->endpoints[network],
                       found.urgent ? URGENT_PATIENCE : daemon->heartbeat / 2);
        found.refused |= answer == KNOCK_REFUSED;
        found.open |= answer == KNOCK_OPEN;
        found.misses = MIN(found.misses, exam->knocks[network].misses);
        exam->silent_since = MAX(exam->silent_since, peer->links[network].heard);
    }
    if (found.refused || found.open)
        exam->kernel_heard = now(judge);
    exam->closed |= found.refused;
    return found;
}

static void judge_closed(struct judge *judge, struct member *member, struct findings found)
{
    const char *failure = member->launch_failure;
    if (found.urgent && failure && found.misses >= 2 &&
        member->launched_at >= member->exam->began) {
        member->closed = true;
        tree_declare(judge->tree, member, NODE_DEAD,
                     "its connections closed, it does not answer, and no daemon starts on it (%s)",
                     failure);
        return;
    }
    if (found.refused || found.misses > 0)
        restart_daemon(judge, member);
    if (found.refused && found.age >= LOST_AFTER_SECONDS)
        tree_declare(judge->tree, member, NODE_DAEMON_LOST,
                     "its daemon has ended, but the node answers%s%s", failure ? "; restart: " : "",
                     failure ? failure : "");
}

static void judge_unresponsive(struct judge *judge, struct member *member, double silence)
{
    double timeout = judge->tree->daemon->node_timeout;
    if (silence >= TIMEOUTS_TO_REPLACE * timeout) {
        restart_daemon(judge, member);
        tree_declare(judge->tree, member, NODE_DAEMON_LOST,
                     "its daemon has hung for %.1f s, but the node answers", silence);
    } else if (silence >= TIMEOUTS_TO_SLOW * timeout && member->node->verdict == NODE_ALIVE) {
        tree_declare(judge->tree, member, NODE_SLOW,
                     "the node answers, but its daemon has been silent for %.1f s", silence);
    }
}

static void examine(struct judge *judge, struct member *member)
{
    const struct daemon *daemon = judge->tree->daemon;
    struct findings found = gather(judge, member);
    const struct exam *exam = member->exam;
    double moment = now(judge), silence = moment - exam->silent_since;
    double fair_time = HEARTBEATS_TO_SUSPECT * daemon->heartbeat;
    bool heard_lately = exam->silent_since > exam->began && silence < fair_time;

    if (found.age >= fair_time && found.misses > 0 &&
        moment - MAX(exam->silent_since, exam->kernel_heard) >= daemon->node_timeout)
        tree_declare(judge->tree, member, NODE_DEAD, "nothing was heard from it for %.1f s",
                     silence);
    else if (exam->closed && !found.open)
        judge_closed(judge, member, found);
    else if (found.age < fair_time / 2)
        return;
    else if (!heard_lately && found.open && exam->knocks[NETWORK_MAIN].misses == 0)
        judge_unresponsive(judge, member, silence);
    else if (heard_lately && member->node->verdict != NODE_CUT && found.age >= fair_time &&
             exam->knocks[NETWORK_MAIN].misses > 0 &&
             moment - exam->main_silent_since >= daemon->node_timeout &&
             (exam->by_node || root_hears_main(judge)))
        tree_declare(judge->tree, member, NODE_CUT,
                     "for %.1f s it has answered on the service network only",
                     moment - exam->main_silent_since);
}

static void examine_all(LOOP_EVENT, void *argument)
{
    struct judge *judge = argument;
    /* A verdict's callback may open or dismiss any examination. */
    g_autoptr(GPtrArray) suspects = g_ptr_array_copy(judge->suspects, NULL, NULL);
    double pause = judge->tree->daemon->heartbeat / PAUSES_IN_HEARTBEAT;
    for (guint index = 0; index < suspects->len && !judge->tree->stopping; index++) {
        struct member *member = suspects->pdata[index];
        if (member->exam)
            examine(judge, member);
        if (member->exam && member->exam->closed &&
            now(judge) - member->exam->began < URGENT_SECONDS)
            pause = MIN(pause, URGENT_PAUSE);
    }
    if (judge->suspects->len > 0 && !judge->tree->stopping)
        loop_after(judge->timer, pause);
}

static struct exam *suspect(struct judge *judge, struct member *member, double silent_since,
                            double main_silent_since);

static void suspect_each(struct judge *judge, const GPtrArray *nodes, const struct exam *like)
{
    for (guint index = 0; index < nodes->len; index++)
        suspect(judge, ((struct plan_node *)nodes->pdata[index])->owner, like->silent_since,
                like->main_silent_since);
}

/* Those below silent masters have nobody to report for them, and may have gone at the same time. */
static void suspect_unwatched(struct judge *judge, const struct member *member)
{
    const GPtrArray *mastered = member->node->mastered;
    for (guint seat = 0; seat < mastered->len; seat++) {
        const struct enclave *enclave = mastered->pdata[seat];
        bool watched = false;
        for (guint index = 0; index < enclave->masters->len; index++)
            watched |= !((struct plan_node *)enclave->masters->pdata[index])->suspected;
        if (watched)
            continue;
        suspect_each(judge, enclave->nodes, member->exam);
        for (guint index = 0; index < enclave->enclaves->len; index++)
            suspect_each(judge, ((struct enclave *)enclave->enclaves->pdata[index])->masters,
                         member->exam);
    }
}

/* NULL if the node is not one to examine. */
static struct exam *suspect(struct judge *judge, struct member *member, double silent_since,
                            double main_silent_since)
{
    enum node_verdict verdict = member->node->verdict;
    if (verdict == NODE_STARTING || verdict == NODE_DEAD || judge->tree->stopping ||
        !judge->tree->acting)
        return NULL;
    if (member->exam)
        return member->exam;
    member->exam = g_new(struct exam, 1);
    *member->exam = (struct exam){
        .id = ++judge->last_id,
        .began = now(judge),
        .pinged = -G_MAXDOUBLE,
        .kernel_heard = -G_MAXDOUBLE,
        .silent_since = silent_since,
        .main_silent_since = main_silent_since,
    };
    member->node->suspected = true;
    g_ptr_array_add(judge->suspects, member);
    loop_after(judge->timer, 0);
    suspect_unwatched(judge, member);
    return member->exam;
}

void judge_examine(struct judge *judge, struct member *member)
{
    if (suspect(judge, member, now(judge), now(judge)))
        loop_after(judge->timer, 0);
}

static void note_service_loss(struct judge *judge, const struct peer *watcher, const char *host)
{
    if (now(judge) < judge->next_notice)
        return;
    judge->next_notice = now(judge) + NOTICE_PAUSE;
    const char *from = watcher == judge->tree->daemon->self ? "the root" : watcher->name;
    g_autofree char *text = g_strdup_printf(
        "the service network is down between %s and %s; the main network still works", from, host);
    place_send(judge->tree->daemon->home, NULL,
               message_new("tree.notice", json_pack("{s:s}", "text", text)));
}

void judge_complaint(struct judge *judge, const struct peer *watcher, const struct message *message)
{
    struct member *member = tree_member(judge->tree, message_text(message, "host"));
    if (!member || (uint64_t)message_integer(message, "incarnation") != member->peer->incarnation)
        return;
    const struct daemon *daemon = judge->tree->daemon;
    const json_t *silences = json_object_get(message->body, "silences");
    double on_main = json_number_value(json_array_get(silences, NETWORK_MAIN));
    double last = json_number_value(json_array_get(silences, daemon->network_count - 1));
    bool reset = message_flag(message, "reset");
    if (!reset && on_main <= HEARTBEATS_TO_SUSPECT * daemon->heartbeat) {
        if (last > daemon->node_timeout)
            note_service_loss(judge, watcher, member->node->name);
        return;
    }
    struct exam *exam =
        suspect(judge, member, now(judge) - MIN(on_main, last), now(judge) - on_main);
    if (!exam)
        return;
    exam->by_node |= watcher != daemon->self && !host_is_local(watcher->name);
    exam->main_silent_since = MIN(exam->main_silent_since, now(judge) - on_main);
    if (exam->silent_since <= exam->began)
        exam->silent_since = MIN(exam->silent_since, now(judge) - MIN(on_main, last));
    if (reset && !exam->closed) {
        exam->closed = true;
        loop_after(judge->timer, 0);
    }
}

void judge_answer(struct judge *judge, struct member *member, unsigned network,
                  const struct message *message)
{
    if (!member->exam || !member->joined || message_integer(message, "exam") != member->exam->id)
        return;
    member->exam->closed = false;
    if (network != NETWORK_MAIN)
        return;
    judge_dismiss(judge, member);
    tree_declare(judge->tree, member, NODE_ALIVE, "it answers again");
}

bool judge_is_busy(const struct judge *judge)
{
    const struct daemon *daemon = judge->tree->daemon;
    for (guint index = 0; index < judge->suspects->len; index++) {
        const struct member *member = judge->suspects->pdata[index];
        if (member->node->verdict != NODE_CUT &&
            now(judge) - member->exam->began < daemon->node_timeout + daemon->heartbeat)
            return true;
    }
    return false;
}

struct judge *judge_new(struct tree *tree)
{
    struct judge *judge = g_new0(struct judge, 1);
    judge->tree = tree;
    judge->suspects = g_ptr_array_new();
    judge->timer = evtimer_new(tree->daemon->setup.base, examine_all, judge);
    return judge;
}

void judge_free(struct judge *judge)
{
    if (!judge)
        return;
    while (judge->suspects->len > 0)
        judge_dismiss(judge, judge->suspects->pdata[0]);
    g_ptr_array_unref(judge->suspects);
    event_free(judge->timer);
    g_free(judge);
}
