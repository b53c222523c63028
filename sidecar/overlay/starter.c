#include "sidecar/overlay/starter.h"

#include "diag/glib_additions.h"
#include "sidecar/overlay/lease.h"
#include "sidecar/overlay/relay.h"
#include "sidecar/util/json.h"
#include "sidecar/util/remote_shell.h"

struct child {
    struct starter *starter;
    char *host;
    int64_t incarnation;
    struct remote_shell *shell; /* NULL once it has ended */
    bool given_up;
};

struct starter {
    struct daemon *daemon;
    GHashTable *children; /* by host */
};

static void free_child(void *argument)
{
    struct child *child = argument;
    if (child->shell)
        (child->given_up ? remote_shell_free : remote_shell_abandon)(child->shell);
    g_free(child->host);
    g_free(child);
}

static void on_end(void *argument, struct remote_shell *shell G_GNUC_UNUSED,
                   bool failed G_GNUC_UNUSED, const char *why)
{
    struct child *child = argument;
    struct daemon *daemon = child->starter->daemon;
    child->shell = NULL;
    if (!child->given_up && !lease_is_ending(daemon->lease))
        relay_tell_root(daemon->relay, root_ended_encode(&(struct root_ended){
                                           child->host, child->incarnation, why}));
}

/* For g_free(). */
static char *make_boot_line(const struct daemon *daemon, const struct link_start *order)
{
    json_auto_t *contact = peer_describe(daemon->self);
    struct boot_record record = daemon->record;
    record.name = record.host = order->host;
    record.incarnation = order->incarnation;
    record.restart = false;
    record.starter = daemon->name;
    record.starter_contact = contact;
    record.depth = relay_depth(daemon->relay) + 1;
    json_auto_t *boot = boot_record_to_json(&record);
    char *text = json_dumps(boot, JSON_COMPACT), *line = g_strconcat(text, "\n", NULL);
    free(text);
    return line;
}

static void start_child(struct starter *starter, const struct link_start *order)
{
    struct child *child = g_new(struct child, 1);
    *child = (struct child){
        .starter = starter, .host = g_strdup(order->host), .incarnation = order->incarnation};
    g_hash_table_insert(starter->children, child->host, child);
    g_autoptr(GPtrArray) words = words_new();
    json_append_paths(order->command, words);
    g_auto(GStrv) command = words_end(words);
    g_autofree char *line = make_boot_line(starter->daemon, order);
    struct problem problem;
    child->shell = remote_shell_start(starter->daemon->setup.base, command, line, NULL, on_end,
                                      child, &problem);
    if (!child->shell)
        on_end(child, NULL, true, problem.text);
}

void starter_take_order(struct starter *starter, const struct message *message)
{
    struct link_start order;
    if (!link_start_decode(message, &order))
        return;
    struct child *child = g_hash_table_lookup(starter->children, order.host);
    if (child)
        child->given_up |= !order.command;
    else if (json_array_size(order.command) > 0)
        start_child(starter, &order);
}

bool starter_is_busy(const struct starter *starter)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, starter->children);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct child *child = value;
        if (child->shell && !child->given_up)
            return true;
    }
    return false;
}

struct starter *starter_new(struct daemon *daemon)
{
    struct starter *starter = g_new(struct starter, 1);
    *starter =
        (struct starter){daemon, g_hash_table_new_full(g_str_hash, g_str_equal, NULL, free_child)};
    return starter;
}

void starter_free(struct starter *starter)
{
    if (!starter)
        return;
    g_hash_table_unref(starter->children);
    g_free(starter);
}
