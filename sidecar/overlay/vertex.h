/* A node, a master or the root, in the daemon that hosts it: where messages go from here. */
#ifndef SIDECAR_OVERLAY_VERTEX_H
#define SIDECAR_OVERLAY_VERTEX_H

#include "sidecar/overlay/channel.h"

struct place {
    struct daemon *daemon;
    char *path;
    enum level level;
    bool acting;
    bool stopping; /* the root's last command has come through */
    json_t *policy, *child_names;

    struct channel *parent; /* NULL at the root */
    GHashTable *children;   /* channels, by path */
    GPtrArray *modules;
    json_t *module_errors; /* why each site module that failed did so */
    bool started;

    uint64_t origin, number;
    uint64_t cause; /* a digest of the message being handled, advanced for each that it brings on */
    struct seen *seen, *digests;
    unsigned heartbeats;
    struct fold *fold;
    GQueue work, held;
    unsigned queued_faults; /* in `work` */
    struct event *worker;
};

struct place *place_new(struct daemon *daemon, const json_t *assignment);
void place_assign(struct place *place, const json_t *assignment);
void place_stop_modules(struct place *place);
void place_free(void *argument);

/* Sends what it held back as a standby. */
void place_replay_held(struct place *place);

/* Each heartbeat. */
void place_tick(struct place *place);

/* To the place above or one just below; NULL for any other path. */
struct channel *place_channel(const struct place *place, const char *path);

/* A module may pass on a message that it was given. This swaps such a one for a fresh copy. */
struct message *place_make_own(struct message *message);

/* Both take over a message that begins here. With `to` NULL it is a report. */
void place_publish(struct place *place, struct message *message);
int place_send(struct place *place, const char *to, struct message *message);

/* From one root to the other, as what is said at one must be known at both. Takes it over. */
void place_tell_twin(struct place *place, struct message *message);

/* Handles what was published and sent here, without waiting for the event loop. */
void place_catch_up(struct place *place);

/* These two handle a message now, and only borrow it. */
void place_receive(struct place *place, enum direction from, struct message *message);
void place_receive_from_client(struct place *place, struct message *message);

/* What has risen from here so far is safe once place_passed has reached place_barrier. */
uint64_t place_barrier(const struct place *place);
uint64_t place_passed(const struct place *place);
void place_settle(struct place *place);

bool place_is_congested(const struct place *place);
bool place_is_drained(const struct place *place);

#endif
