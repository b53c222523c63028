#include "sidecar/overlay/vertex.h"

#include "common/clock.h"
#include "diag/json.h"
#include "sidecar/bus/path.h"
#include "sidecar/bus/stream.h"
#include "sidecar/overlay/clients.h"
#include "sidecar/overlay/dispatch.h"
#include "sidecar/overlay/lease.h"
#include "sidecar/overlay/peer.h"
#include "sidecar/overlay/rate_limit.h"
#include "sidecar/util/loop.h"

#include <unistd.h>

enum {
    WORK_PER_TURN = 256,
    MAX_WORK = 4 * CHANNEL_MAX_MESSAGES,
    MAX_HELD = 4096,
    DIGEST_HEARTBEATS = 4 * HEARTBEATS_IN_TIMEOUT,
    ORIGIN_HEARTBEATS = 120 * HEARTBEATS_IN_TIMEOUT,
};

/*
 * Receivers expect an origin's numbers nearly in order, so what overtakes the place's other
 * messages has an origin of its own. The gaps leave room for is_news.
 */
enum {
    ORIGIN_OF_FOLDED = 8,
    ORIGIN_OF_UNHELD = 16,
};

struct held {
    struct message *message;
    double since;
};

static bool is_direct(const struct message *message)
{
    return message->to && *message->to == '@';
}

static bool is_absorbed(const struct place *place, const struct message *message)
{
    size_t index;
    const json_t *prefix;
    json_array_foreach (json_object_get(place->policy, "absorb"), index, prefix)
        if (place->level == LEVEL_GROUP && json_is_string(prefix) &&
            message_type_has_prefix(message->type, json_string_value(prefix)))
            return true;
    return false;
}

static enum disposition deliver(struct place *place, const struct message *message)
{
    struct daemon *daemon = place->daemon;
    if (message->flags & FLAG_FOR_CLIENT) {
        if (place == daemon->home)
            clients_tell(daemon->clients, message->client, message);
        return MESSAGE_HANDLED;
    }
    if (place == daemon->home)
        clients_offer(daemon->clients, message);
    if (daemon->lease && strcmp(message->type, "tree.stop") == 0 && !message->client) {
        place->stopping = true;
        lease_stop(daemon->lease);
    }
    /* Replicas see the same origins, except for what each began itself. */
    uint64_t identity = message->digest ? message->digest : message->origin + message->number;
    place->cause = message->origin ? identity : 0;
    enum disposition disposition = dispatch(place, message);
    place->cause = 0;
    return is_absorbed(place, message) ? MESSAGE_HANDLED : disposition;
}

static int push(struct place *place, struct channel *channel, const struct message *message)
{
    /* What rises was admitted against the limit already. */
    if (channel != place->parent && channel_is_full(channel, 0)) {
        place->daemon->counters.overflowed++;
        return -1;
    }
    channel_push(channel, message);
    return 0;
}

static int send_direct(struct place *place, const struct message *message)
{
    struct daemon *daemon = place->daemon;
    struct peer *peer = g_hash_table_lookup(daemon->peers, message->to + 1);
    if (daemon->root == daemon->self && (!peer || peer->given_up))
        return -1;
    return push(place, channel_direct(daemon, message->to + 1), message);
}

static bool must_rise(const struct place *place, const struct message *message, bool descending)
{
    return !message->to ||
           (!descending && place->parent && !path_stays_within(message->to, place->path));
}

static void forward(struct place *place, const struct message *message, bool descending)
{
    if (is_direct(message)) {
        send_direct(place, message);
    } else if (must_rise(place, message, descending)) {
        if (place->parent)
            push(place, place->parent, message);
    } else {
        GHashTableIter each;
        g_hash_table_iter_init(&each, place->children);
        for (void *path, *channel; g_hash_table_iter_next(&each, &path, &channel);)
            if (path_reaches(message->to, path))
                push(place, channel, message);
    }
}

/* Delivers the message here if it is for here, and tells whether it goes on. */
static bool visit(struct place *place, const struct message *message, bool descending)
{
    if (!message->to)
        return deliver(place, message) == MESSAGE_PASS;
    if (!is_direct(message) && !must_rise(place, message, descending) &&
        path_matches(message->to, place->path))
        deliver(place, message);
    return true;
}

static void free_held(void *argument)
{
    struct held *held = argument;
    message_unref(held->message);
    g_free(held);
}

static void hold(struct place *place, const struct message *message)
{
    struct held *held = g_new(struct held, 1);
    *held = (struct held){message_ref(message), daemon_now(place->daemon)};
    g_queue_push_tail(&place->held, held);
    if (place->held.length > MAX_HELD)
        free_held(g_queue_pop_head(&place->held));
}

void place_replay_held(struct place *place)
{
    for (struct held *held; (held = g_queue_pop_head(&place->held));) {
        held->message->flags |= FLAG_REPLAYED;
        forward(place, held->message, false);
        free_held(held);
    }
}

static void leave_origin(struct place *place, const struct message *message)
{
    if (!place->acting && !(message->flags & FLAG_UNHELD))
        hold(place, message);
    else
        forward(place, message, false);
}

static void release_folded(void *argument, struct message *message)
{
    struct place *place = argument;
    message->origin = place->origin + ORIGIN_OF_FOLDED;
    message->number = ++place->number;
    if (wire_accepts(message))
        leave_origin(place, message);
}

static void originate(struct place *place, const struct message *message)
{
    if (!visit(place, message, false))
        return;
    if (!message->to && place->parent && fold_takes(place->fold, message))
        place->daemon->counters.folded++;
    else
        leave_origin(place, message);
}

void place_catch_up(struct place *place)
{
    for (int budget = WORK_PER_TURN; budget > 0 && place->work.length > 0; budget--) {
        struct message *message = g_queue_pop_head(&place->work);
        place->queued_faults -= fold_applies(message);
        if (message->origin)
            originate(place, message);
        else
            deliver(place, message);
        message_unref(message);
    }
    if (place->work.length > 0)
        loop_soon(place->worker);
}

static void work(LOOP_EVENT, void *place)
{
    place_catch_up(place);
}

static void stamp(const struct place *place, struct message *message)
{
    message_set_name(&message->from, place->path);
    message_set_name(&message->host, place->daemon->host);
    if (place->level == LEVEL_NODE)
        message->flags |= FLAG_FROM_NODE;
}

static int enqueue(struct place *place, struct message *message)
{
    /* Faults have room of their own, so that a storm crowds out nothing else. */
    bool is_fault = fold_applies(message);
    if ((is_fault ? place->queued_faults : place->work.length - place->queued_faults) >= MAX_WORK) {
        place->daemon->counters.overflowed++;
        message_unref(message);
        return -1;
    }
    place->queued_faults += is_fault;
    g_queue_push_tail(&place->work, message);
    loop_soon(place->worker);
    return 0;
}

struct message *place_make_own(struct message *message)
{
    if (message->references == 1 && !message->from)
        return message;
    struct message *copy = message_new(message->type, json_deep_copy(message->body));
    copy->count = message->count;
    message_attach(copy, message->payload, message->payload_size);
    message_unref(message);
    return copy;
}

static struct message *own(const struct place *place, struct message *message)
{
    message = place_make_own(message);
    stamp(place, message);
    message->time = clock_wall();
    if (!message->client)
        message->uid = geteuid();
    return message;
}

void place_publish(struct place *place, struct message *message)
{
    enqueue(place, own(place, message));
}

static int set_address(const struct place *place, struct message *message, const char *to)
{
    g_autofree char *resolved = NULL;
    if (to && *to == '@')
        resolved = path_name_is_valid(to + 1) ? g_strdup(to) : NULL;
    else if (to)
        resolved = path_resolve(place->path, to);
    bool valid = resolved || !to;
    message_set_name(&message->to, resolved);
    return valid && wire_accepts(message) ? 0 : -1;
}

/* The same at each replica for the same message, so that a replay can be told from news. */
static uint64_t digest_of(struct place *place, const struct message *message)
{
    g_autoptr(GChecksum) checksum = g_checksum_new(G_CHECKSUM_SHA1);
    g_autofree char *label = g_strjoin(" ", place->path, message->type, message->to, NULL);
    g_checksum_update(checksum, (const guchar *)label, -1);
    if (place->cause)
        g_checksum_update(checksum, (const guchar *)&place->cause, sizeof place->cause);
    else
        g_checksum_update(checksum, (const guchar *)message->body_text, -1);
    uint64_t words[3];
    gsize size = sizeof words;
    g_checksum_get_digest(checksum, (guint8 *)words, &size);
    if (place->cause)
        place->cause = words[1] | 1;
    return words[0] | 1;
}

static bool has_room(const struct place *place, const struct message *message)
{
    if (is_direct(message) || !place->parent || !must_rise(place, message, false))
        return true;
    return !channel_is_full(place->parent, place->work.length - place->queued_faults) ||
           fold_applies(message);
}

int place_send(struct place *place, const char *to, struct message *message)
{
    message = own(place, message);
    if (set_address(place, message, to) < 0 || !has_room(place, message)) {
        place->daemon->counters.overflowed++;
        message_unref(message);
        return -1;
    }
    message->origin = place->origin + (message->flags & FLAG_UNHELD ? ORIGIN_OF_UNHELD : 0);
    message->number = ++place->number;
    if (place->level != LEVEL_NODE)
        message->digest = digest_of(place, message);
    if (!is_direct(message) || !place->acting)
        return enqueue(place, message);
    int result = send_direct(place, message);
    message_unref(message);
    return result;
}

/* A message can pass a master twice, on its way up and then down, so the way is part of its name.
 */
static bool is_news(struct place *place, unsigned way, const struct message *message)
{
    bool news = seen_add(place->seen, message->origin + way, message->number);
    if (news && message->digest && !seen_add(place->digests, message->digest + way, 1))
        news = !(message->flags & FLAG_REPLAYED);
    place->daemon->counters.repeated += !news;
    return news;
}

void place_receive(struct place *place, enum direction from, struct message *message)
{
    bool descending = from == DIRECTION_PARENT;
    if (is_direct(message) != (from == DIRECTION_DIRECT) || (descending && !message->to)) {
        place->daemon->counters.malformed++;
        return;
    }
    if (!is_news(place, from, message))
        return;
    if (from == DIRECTION_DIRECT)
        deliver(place, message);
    else if (visit(place, message, descending))
        forward(place, message, descending);
}

void place_tell_twin(struct place *place, struct message *message)
{
    const struct peer *twin = place->daemon->twin;
    if (!message->origin) {
        stamp(place, message);
        message->origin = place->origin;
        message->number = ++place->number;
    }
    message_set_name(&message->to, "@");
    if (twin && wire_accepts(message))
        push(place, channel_direct(place->daemon, twin->name), message);
    message_unref(message);
}

void place_receive_from_client(struct place *place, struct message *message)
{
    message->flags = place->acting ? 0 : FLAG_UNHELD;
    message->digest = 0;
    stamp(place, message);
    if (set_address(place, message, message->to) < 0) {
        place->daemon->counters.malformed++;
    } else if (is_news(place, DIRECTION_DIRECT + 1, message)) {
        if (!place->parent && (!message->to || path_matches(message->to, place->path)))
            place_tell_twin(place, message_copy(message));
        originate(place, message);
    }
}

uint64_t place_barrier(const struct place *place)
{
    return place->parent ? channel_last(place->parent) : 0;
}

uint64_t place_passed(const struct place *place)
{
    return place->parent ? channel_settled(place->parent) : 0;
}

void place_settle(struct place *place)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, place->children);
    for (void *channel; g_hash_table_iter_next(&each, NULL, &channel);)
        channel_settle_inboxes(channel);
    if (place == place->daemon->home)
        clients_settle(place->daemon->clients);
}

bool place_is_congested(const struct place *place)
{
    return place->parent && channel_is_full(place->parent, 0);
}

bool place_is_drained(const struct place *place)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, place->children);
    for (void *channel; g_hash_table_iter_next(&each, NULL, &channel);)
        if (!channel_is_drained(channel))
            return false;
    return place->work.length == 0 && (!place->parent || channel_is_drained(place->parent));
}

struct channel *place_channel(const struct place *place, const char *path)
{
    if (place->parent && strcmp(channel_far(place->parent), path) == 0)
        return place->parent;
    return g_hash_table_lookup(place->children, path);
}

void place_tick(struct place *place)
{
    double stale = daemon_now(place->daemon) - 2 * place->daemon->node_timeout;
    for (struct held *held; (held = g_queue_peek_head(&place->held)) && held->since < stale;)
        free_held(g_queue_pop_head(&place->held));
    if (++place->heartbeats % DIGEST_HEARTBEATS == 0)
        seen_age(place->digests);
    if (place->heartbeats % ORIGIN_HEARTBEATS == 0)
        seen_age(place->seen);
}

struct place *place_new(struct daemon *daemon, const json_t *assignment)
{
    struct place *place = g_new(struct place, 1);
    *place = (struct place){
        .daemon = daemon,
        .path = g_strdup(json_text(assignment, "path")),
        .level = (enum level)json_whole(assignment, "level"),
        .child_names = json_array(),
        .children = g_hash_table_new_full(g_str_hash, g_str_equal, NULL, channel_free),
        .modules = g_ptr_array_new(),
        .module_errors = json_object(),
        .origin = wire_random_id(),
        .seen = seen_new(),
        .digests = seen_new(),
        .worker = evtimer_new(daemon->setup.base, work, place),
    };
    place->fold = fold_new(place, release_folded);
    if (place->level != LEVEL_ROOT) {
        g_autofree char *above = g_path_get_dirname(place->path);
        place->parent = channel_new(place, DIRECTION_PARENT, above);
    }
    return place;
}

void place_stop_modules(struct place *place)
{
    while (place->modules->len > 0)
        dispatch_remove(place->modules->pdata[place->modules->len - 1]);
}

void place_free(void *argument)
{
    struct place *place = argument;
    place_stop_modules(place);
    g_ptr_array_unref(place->modules);
    fold_free(place->fold);
    g_queue_clear_full(&place->work, (GDestroyNotify)message_unref);
    g_queue_clear_full(&place->held, free_held);
    g_hash_table_unref(place->children);
    channel_free(place->parent);
    seen_free(place->seen);
    seen_free(place->digests);
    event_free(place->worker);
    json_decref(place->policy);
    json_decref(place->child_names);
    json_decref(place->module_errors);
    g_free(place->path);
    g_free(place);
}
