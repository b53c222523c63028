#include "sidecar/overlay/rate_limit.h"

#include "sidecar/util/loop.h"

enum {
    DEFAULT_FOLD_ABOVE = 10,
    MAX_COMPONENTS = 64, /* beyond these, a storm is counted by type alone */
    MAX_TALLIES = 4096,
};

static const double PERIOD = 1.0;

struct tally {
    json_int_t passed;
    uint64_t count;
    struct message *last;
};

struct fold {
    struct place *place;
    fold_release_f release;
    GHashTable *tallies;
    struct event *timer;
};

static void free_tally(void *argument)
{
    struct tally *tally = argument;
    message_unref(tally->last);
    g_free(tally);
}

static void end_period(LOOP_EVENT, void *argument)
{
    struct fold *fold = argument;
    if (place_is_congested(fold->place)) {
        loop_after(fold->timer, PERIOD);
        return;
    }
    GHashTableIter each;
    g_hash_table_iter_init(&each, fold->tallies);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct tally *tally = value;
        if (tally->last) {
            struct message *summary = message_copy(tally->last);
            summary->count = (uint32_t)MIN(tally->count, UINT32_MAX);
            fold->release(fold->place, summary);
            message_unref(summary);
        }
        g_hash_table_iter_remove(&each);
    }
}

struct fold *fold_new(struct place *place, fold_release_f release)
{
    struct fold *fold = g_new(struct fold, 1);
    *fold = (struct fold){
        .place = place,
        .release = release,
        .tallies = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_tally),
        .timer = evtimer_new(place->daemon->setup.base, end_period, fold),
    };
    return fold;
}

void fold_free(struct fold *fold)
{
    g_hash_table_unref(fold->tallies);
    event_free(fold->timer);
    g_free(fold);
}

bool fold_applies(const struct message *message)
{
    return !message->to && !message->payload && message_type_has_prefix(message->type, "fault");
}

static struct tally *find_tally(struct fold *fold, const struct message *message)
{
    g_autofree char *key = g_strjoin(" ", message->type, message_text(message, "component"), NULL);
    unsigned size = g_hash_table_size(fold->tallies);
    if (size >= MAX_COMPONENTS && !g_hash_table_contains(fold->tallies, key))
        key[strlen(message->type)] = '\0';
    struct tally *tally = g_hash_table_lookup(fold->tallies, key);
    if (!tally && size < MAX_TALLIES) {
        tally = g_new0(struct tally, 1);
        g_hash_table_insert(fold->tallies, g_steal_pointer(&key), tally);
    }
    return tally;
}

bool fold_takes(struct fold *fold, const struct message *message)
{
    if (!fold_applies(message))
        return false;
    bool congested = place_is_congested(fold->place);
    struct tally *tally = find_tally(fold, message);
    if (!tally) {
        fold->place->daemon->counters.overflowed += congested;
        return congested;
    }
    if (!evtimer_pending(fold->timer, NULL))
        loop_after(fold->timer, PERIOD);
    const json_t *limit = json_object_get(fold->place->policy, "fold-above");
    if (!congested &&
        tally->passed++ < (json_is_integer(limit) ? json_integer_value(limit) : DEFAULT_FOLD_ABOVE))
        return false;
    tally->count += message->count;
    message_unref(tally->last);
    tally->last = message_ref(message);
    return true;
}
