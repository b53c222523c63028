#include "sidecar/overlay/channel.h"

#include "sidecar/bus/stream.h"
#include "sidecar/overlay/peer.h"
#include "sidecar/overlay/vertex.h"
#include "sidecar/util/loop.h"

enum {
    WINDOW_MESSAGES = 512,
    WINDOW_BYTES = 8 << 20,
    BULK_BYTES = 8 << 20,
};

static const double FIRST_PATIENCE = 0.2;
static const double SLOWEST_LINK = 10e6; /* bytes a second, in allowing for what is in flight */

struct entry {
    struct message *message;
    uint64_t offset; /* bytes pushed before it */
    double pushed;
};

struct holder {
    struct holder *next;
    struct channel *channel;
    struct peer *peer;
    uint64_t sent, received;
    unsigned network;
    double waiting_since, patience;

    struct inbox inbox;
    unsigned inbox_network;
    bool owed_acknowledgement;
};

struct channel {
    struct place *place;
    enum direction direction;
    char *far;
    uint64_t stream;
    GArray *entries;
    uint64_t first, settled, bytes_pushed;
    bool carries_bulk;
    struct holder *holders;
    struct event *retry, *acknowledge;
};

static double now(const struct channel *channel)
{
    return daemon_now(channel->place->daemon);
}

uint64_t channel_last(const struct channel *channel)
{
    return channel->first + channel->entries->len - 1;
}

uint64_t channel_settled(const struct channel *channel)
{
    return channel->settled;
}

static struct entry *entry_at(const struct channel *channel, uint64_t sequence)
{
    return &g_array_index(channel->entries, struct entry, sequence - channel->first);
}

/* Bytes pushed up to and with that message. */
static uint64_t bytes_through(const struct channel *channel, uint64_t sequence)
{
    return sequence < channel_last(channel) ? entry_at(channel, sequence + 1)->offset
                                            : channel->bytes_pushed;
}

size_t channel_bytes(const struct channel *channel)
{
    return channel->bytes_pushed - bytes_through(channel, channel->first - 1);
}

static uint64_t bytes_in_flight(const struct holder *holder)
{
    return bytes_through(holder->channel, holder->sent) -
           bytes_through(holder->channel, holder->received);
}

static int send_hop(struct holder *holder, unsigned network, struct hop hop,
                    const struct message *message)
{
    const struct channel *channel = holder->channel;
    if (channel->direction != DIRECTION_DIRECT) {
        hop.source = channel->place->path;
        hop.target = channel->far;
    }
    return peer_send(holder->peer, network, &hop, message);
}

static int send_entry(struct holder *holder, uint64_t sequence)
{
    const struct channel *channel = holder->channel;
    struct hop hop = {
        .kind = HOP_DATA,
        .stream = channel->stream,
        .sequence = sequence,
        .floor = channel->first,
    };
    return send_hop(holder, holder->network, hop, entry_at(channel, sequence)->message);
}

static void fill_window(struct holder *holder)
{
    while (holder->sent < channel_last(holder->channel) &&
           holder->sent - holder->received < WINDOW_MESSAGES &&
           bytes_in_flight(holder) < WINDOW_BYTES && send_entry(holder, holder->sent + 1) == 0)
        holder->sent++;
}

static void begin_waiting(struct holder *holder)
{
    holder->waiting_since = now(holder->channel);
    holder->patience = FIRST_PATIENCE;
}

static void drop_through(struct channel *channel, uint64_t sequence)
{
    if (sequence < channel->first)
        return;
    for (uint64_t dropped = channel->first; dropped <= sequence; dropped++)
        message_unref(entry_at(channel, dropped)->message);
    g_array_remove_range(channel->entries, 0, (guint)(sequence + 1 - channel->first));
    channel->first = sequence + 1;
    for (struct holder *holder = channel->holders; holder; holder = holder->next) {
        holder->received = MAX(holder->received, sequence);
        holder->sent = MAX(holder->sent, sequence);
    }
}

/* What is settled is still kept for a lagging replica, but not for long nor at the cost of room. */
static void trim(struct channel *channel)
{
    uint64_t through = channel->settled;
    if (channel->entries->len < CHANNEL_MAX_MESSAGES / 2 &&
        channel_bytes(channel) < CHANNEL_MAX_BYTES / 2)
        for (struct holder *holder = channel->holders; holder; holder = holder->next)
            through = MIN(through, holder->received);
    double stale = now(channel) - channel->place->daemon->node_timeout;
    while (through < channel->settled && entry_at(channel, through + 1)->pushed < stale)
        through++;
    drop_through(channel, through);
}

static void ask_where(const struct channel *channel)
{
    struct daemon *daemon = channel->place->daemon;
    if (channel->direction == DIRECTION_DIRECT && daemon->root != daemon->self)
        daemon_tell_root(daemon, "root.locate", json_pack("{s:s}", "host", channel->far));
}

static void press(struct holder *holder)
{
    struct channel *channel = holder->channel;
    const struct daemon *daemon = channel->place->daemon;
    double allowed = holder->patience + (double)bytes_in_flight(holder) / SLOWEST_LINK;
    if (now(channel) - holder->waiting_since < allowed)
        return;
    holder->waiting_since = now(channel);
    holder->patience = MIN(2 * holder->patience, MAX(daemon->heartbeat, FIRST_PATIENCE));
    holder->network = (holder->network + 1) % daemon->network_count;
    /* Only one, lest a stalled link pile up copies. Its acknowledgement reopens the window. */
    uint64_t next = MIN(holder->received + 1, channel_last(channel));
    holder->sent = holder->received;
    if (send_entry(holder, next) == 0)
        holder->sent = next;
    ask_where(channel);
}

static void retry(LOOP_EVENT, void *argument)
{
    struct channel *channel = argument;
    trim(channel);
    if (channel->entries->len == 0)
        return;
    for (struct holder *holder = channel->holders; holder; holder = holder->next)
        if (MIN(holder->received, channel->settled) < channel_last(channel))
            press(holder);
    loop_after(channel->retry, FIRST_PATIENCE / 2);
}

static void acknowledge(LOOP_EVENT, void *argument)
{
    struct channel *channel = argument;
    for (struct holder *holder = channel->holders; holder; holder = holder->next) {
        if (holder->owed_acknowledgement)
            send_hop(holder, holder->inbox_network, inbox_acknowledgement(&holder->inbox), NULL);
        holder->owed_acknowledgement = false;
    }
}

static void remove_holder(struct holder **slot)
{
    struct holder *holder = *slot;
    *slot = holder->next;
    holder->peer->holders = g_slist_remove(holder->peer->holders, holder);
    inbox_clear(&holder->inbox);
    g_free(holder);
}

static struct holder *find_holder(const struct channel *channel, const struct peer *peer)
{
    for (struct holder *holder = channel->holders; holder; holder = holder->next)
        if (holder->peer == peer)
            return holder;
    return NULL;
}

static void add_holder(struct channel *channel, struct peer *peer)
{
    struct holder *holder = g_new0(struct holder, 1);
    holder->channel = channel;
    holder->peer = peer;
    holder->sent = holder->received = channel->first - 1;
    begin_waiting(holder);
    holder->next = channel->holders;
    channel->holders = holder;
    peer->holders = g_slist_prepend(peer->holders, holder);
    fill_window(holder);
}

struct channel *channel_new(struct place *place, enum direction direction, const char *far)
{
    struct event_base *base = place->daemon->setup.base;
    struct channel *channel = g_new(struct channel, 1);
    *channel = (struct channel){
        .place = place,
        .direction = direction,
        .far = g_strdup(far),
        .stream = wire_random_id(),
        .entries = g_array_new(FALSE, FALSE, sizeof(struct entry)),
        .first = 1,
        .retry = evtimer_new(base, retry, channel),
        .acknowledge = evtimer_new(base, acknowledge, channel),
    };
    return channel;
}

void channel_abandon(struct channel *channel)
{
    channel->settled = channel_last(channel);
    drop_through(channel, channel->settled);
}

void channel_free(void *argument)
{
    struct channel *channel = argument;
    if (!channel)
        return;
    channel_abandon(channel);
    g_array_unref(channel->entries);
    while (channel->holders)
        remove_holder(&channel->holders);
    event_free(channel->retry);
    event_free(channel->acknowledge);
    g_free(channel->far);
    g_free(channel);
}

struct channel *channel_direct(struct daemon *daemon, const char *name)
{
    struct channel *channel = g_hash_table_lookup(daemon->direct, name);
    if (channel)
        return channel;
    struct peer *peer = peer_get(daemon, name);
    channel = channel_new(daemon->home, DIRECTION_DIRECT, name);
    g_hash_table_insert(daemon->direct, channel->far, channel);
    add_holder(channel, peer);
    if (!peer->incarnation)
        ask_where(channel);
    return channel;
}

const char *channel_far(const struct channel *channel)
{
    return channel->far;
}

void channel_set_holders(struct channel *channel, const json_t *names)
{
    g_autoptr(GPtrArray) wanted = g_ptr_array_new();
    size_t index;
    const json_t *name;
    json_array_foreach (names, index, name) {
        if (!json_is_string(name))
            continue;
        struct peer *peer = peer_get(channel->place->daemon, json_string_value(name));
        peer->is_master |= channel->direction == DIRECTION_PARENT;
        g_ptr_array_add(wanted, peer);
        if (!find_holder(channel, peer))
            add_holder(channel, peer);
    }
    for (struct holder **slot = &channel->holders; *slot;)
        if (g_ptr_array_find(wanted, (*slot)->peer, NULL))
            slot = &(*slot)->next;
        else
            remove_holder(slot);
}

/* Back on the main network when it is heard again, while no message can overtake another. */
static void prefer_main_network(struct holder *holder)
{
    const struct peer *peer = holder->peer;
    double silence = now(holder->channel) - peer->links[NETWORK_MAIN].heard;
    if (silence < peer->daemon->heartbeat || !peer->watched)
        holder->network = NETWORK_MAIN;
}

void channel_push(struct channel *channel, const struct message *message)
{
    for (struct holder *holder = channel->holders; holder; holder = holder->next)
        if (holder->received == channel_last(channel)) {
            begin_waiting(holder);
            prefer_main_network(holder);
        }
    struct entry entry = {message_ref(message), channel->bytes_pushed, now(channel)};
    g_array_append_val(channel->entries, entry);
    channel->bytes_pushed += wire_weight(message);
    channel->carries_bulk |= message->payload_size > 0 && channel->direction == DIRECTION_DIRECT;
    for (struct holder *holder = channel->holders; holder; holder = holder->next)
        fill_window(holder);
    if (!evtimer_pending(channel->retry, NULL))
        loop_after(channel->retry, FIRST_PATIENCE);
}

bool channel_is_full(const struct channel *channel, size_t more_messages)
{
    return channel->entries->len + more_messages >= CHANNEL_MAX_MESSAGES ||
           channel_bytes(channel) >= CHANNEL_MAX_BYTES;
}

bool channel_is_drained(const struct channel *channel)
{
    for (struct holder *holder = channel->holders; holder; holder = holder->next) {
        bool gone = holder->peer->was_reset || holder->peer->given_up;
        if (holder->owed_acknowledgement || (holder->received < channel_last(channel) && !gone))
            return false;
    }
    return true;
}

static void owe_acknowledgement(struct holder *holder)
{
    holder->owed_acknowledgement = true;
    loop_soon(holder->channel->acknowledge);
}

void channel_settle_inboxes(struct channel *channel)
{
    for (struct holder *holder = channel->holders; holder; holder = holder->next)
        if (inbox_settle(&holder->inbox, place_passed(channel->place)))
            owe_acknowledgement(holder);
}

static void take_data(struct holder *holder, const struct hop *hop, struct message *message)
{
    struct channel *channel = holder->channel;
    bool rising = channel->direction == DIRECTION_CHILD;
    if (rising && place_is_congested(channel->place))
        return;
    holder->inbox_network = hop->network;
    owe_acknowledgement(holder);
    if (!inbox_expects(&holder->inbox, hop))
        return;
    place_receive(channel->place, channel->direction, message);
    /* The sender keeps what rises until it is safe above, in case this daemon dies first. */
    inbox_take(&holder->inbox, rising ? place_barrier(channel->place) : 0);
    inbox_settle(&holder->inbox, place_passed(channel->place));
}

static void announce_room(struct channel *channel)
{
    if (!channel->carries_bulk || channel_bytes(channel) >= BULK_BYTES)
        return;
    channel->carries_bulk = channel->entries->len > 0;
    place_publish(channel->place,
                  message_new("tree.drained", json_pack("{s:s}", "host", channel->far)));
}

static void take_acknowledgement(struct holder *holder, const struct hop *hop)
{
    struct channel *channel = holder->channel;
    if (hop->stream != channel->stream || hop->sequence > channel_last(channel) ||
        hop->floor > hop->sequence)
        return;
    if (hop->sequence > holder->received)
        begin_waiting(holder);
    /* It can go back: the holder may have lost the place, and been given it again. */
    holder->received = MAX(hop->sequence, channel->first - 1);
    holder->sent = MAX(holder->sent, holder->received);
    bool moved = hop->floor > channel->settled;
    channel->settled = MAX(channel->settled, hop->floor);
    trim(channel);
    fill_window(holder);
    if (moved && channel->direction == DIRECTION_PARENT)
        place_settle(channel->place);
    if (moved)
        announce_room(channel);
}

int channel_receive(struct channel *channel, struct peer *peer, const struct hop *hop,
                    struct message *message)
{
    struct holder *holder = find_holder(channel, peer);
    if (!holder)
        return -1;
    if (message)
        take_data(holder, hop, message);
    else
        take_acknowledgement(holder, hop);
    return 0;
}

void channels_resume(struct peer *peer, bool is_new)
{
    for (GSList *each = peer->holders; each; each = each->next) {
        struct holder *holder = each->data;
        if (is_new)
            holder->received = holder->channel->first - 1;
        holder->sent = holder->received;
        begin_waiting(holder);
        fill_window(holder);
    }
}
