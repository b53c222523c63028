/* On a service's node: gives each attached job the node's faults and state, and nothing else. */
#include "sidecar/bus/path.h"
#include "sidecar/messages/tree.h"
#include "sidecar/modules/diagnosis/protocol.h"
#include "sidecar/modules/service/service.h"
#include "sidecar/overlay/daemon.h"

/* So that no user can make the node talk to the root faster than this. */
static const double REPORT_PAUSE = 0.2;

struct guest {
    char *job;
    uint32_t uid;
};

struct guests {
    struct module *module;
    GHashTable *by_client;
    struct message *state;
    struct module_timer *reporter;
    bool report_due;
};

static void free_guest(void *guest)
{
    g_free(((struct guest *)guest)->job);
    g_free(guest);
}

static void report_jobs(void *state)
{
    struct guests *guests = state;
    json_auto_t *jobs = json_object();
    GHashTableIter each;
    g_hash_table_iter_init(&each, guests->by_client);
    for (void *value; g_hash_table_iter_next(&each, NULL, &value);) {
        const struct guest *guest = value;
        json_object_set_new(jobs, guest->job, json_integer(guest->uid));
    }
    guests->report_due = false;
    send_or_warn(guests->module, NULL, service_jobs_encode(&(struct service_jobs){jobs}));
}

static enum disposition report_soon(void *state, const struct message *message G_GNUC_UNUSED)
{
    struct guests *guests = state;
    if (!guests->report_due)
        module_timer_start(guests->reporter, REPORT_PAUSE, 0);
    guests->report_due = true;
    return MESSAGE_PASS;
}

static enum disposition on_guest(void *state, const struct message *message)
{
    struct guests *guests = state;
    void *client = GUINT_TO_POINTER(message->client);
    if (strcmp(message->type, "guest.left") == 0 && g_hash_table_remove(guests->by_client, client))
        return report_soon(state, message);
    struct guest_joined joined;
    if (!guest_joined_decode(message, &joined))
        return MESSAGE_PASS;
    const char *job = json_text(joined.greeting, "attach");
    if (!path_name_is_valid(job))
        return MESSAGE_PASS;
    /* The kernel vouches for the user, so nobody can pass for another's job. */
    struct guest guest = {g_strdup_printf("job-%u-%s", message->uid, job), message->uid};
    g_hash_table_insert(guests->by_client, client, g_memdup2(&guest, sizeof guest));
    if (guests->state)
        module_tell_client(guests->module, message->client, message_ref(guests->state));
    return report_soon(state, message);
}

static enum disposition pass_on(void *state, const struct message *message)
{
    struct guests *guests = state;
    if (strcmp(message->type, "service.state") == 0) {
        message_unref(guests->state);
        guests->state = message_ref(message);
    }
    /* These may name another user's process. */
    if (message_type_has_prefix(message->type, "fault.sw") || message_integer(message, "pid") > 0)
        return MESSAGE_PASS;
    GHashTableIter each;
    g_hash_table_iter_init(&each, guests->by_client);
    for (void *client; g_hash_table_iter_next(&each, &client, NULL);)
        module_tell_client(guests->module, GPOINTER_TO_UINT(client), message_ref(message));
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    if (!module_config(module))
        return NULL;
    struct guests *guests = g_new(struct guests, 1);
    *guests = (struct guests){
        .module = module,
        .by_client = g_hash_table_new_full(NULL, NULL, NULL, free_guest),
        .reporter = module_timer_new(module, report_jobs),
    };
    module_subscribe(module, "guest", on_guest);
    module_subscribe(module, "fault", pass_on);
    module_subscribe(module, "service.state", pass_on);
    module_subscribe(module, "tree.resync", report_soon);
    return guests;
}

static void stop(void *state)
{
    struct guests *guests = state;
    g_hash_table_unref(guests->by_client);
    message_unref(guests->state);
    g_free(guests);
}

const struct module_type guests_module = {MODULE_ABI, "guests", LEVEL_NODE, start, stop};
