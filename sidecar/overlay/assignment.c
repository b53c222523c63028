/* Brings a vertex in line with what the root has assigned to it: its neighbours, role and policy.
 */
#include "sidecar/bus/path.h"
#include "sidecar/overlay/dispatch.h"
#include "sidecar/overlay/vertex.h"

static void assign_children(struct vertex *vertex, const json_t *children)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, vertex->children);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (!json_object_get(children, (char *)path + strlen(vertex->path) + 1))
            g_hash_table_iter_remove(&each);

    json_array_clear(vertex->child_names);
    const char *name;
    json_t *replicas;
    json_object_foreach ((json_t *)children, name, replicas) {
        g_autofree char *path = g_strconcat(vertex->path, "/", name, NULL);
        struct channel *channel = g_hash_table_lookup(vertex->children, path);
        if (!channel) {
            channel = channel_new(vertex, DIRECTION_CHILD, path);
            g_hash_table_insert(vertex->children, (char *)channel_far(channel), channel);
        }
        channel_set_replicas(channel, replicas);
        json_array_append_new(vertex->child_names, json_string(name));
    }
}

static void ask_for_state(struct vertex *vertex)
{
    struct message *request = message_new("tree.resync", NULL);
    request->flags = FLAG_UNHELD;
    if (vertex_send(vertex, "*/" ADDRESS_ALL, request) < 0)
        vertex_report_loss(vertex, "tree.resync");
}

void vertex_assign(struct vertex *vertex, const struct vertex_assignment *assignment)
{
    if (vertex->parent)
        channel_set_replicas(vertex->parent, assignment->masters);
    assign_children(vertex, assignment->children);
    vertex->acting = assignment->acting;
    if (vertex->acting)
        vertex_replay_held(vertex);

    const json_t *policy = assignment->policy;
    bool changed = !json_equal(policy, vertex->policy);
    if (changed) {
        json_decref(vertex->policy);
        vertex->policy = json_deep_copy(policy);
    }
    if (changed || !vertex->started)
        dispatch_update_modules(vertex);
    if (changed && vertex->started)
        vertex_publish(vertex, message_new("tree.policy", NULL));
    if (!vertex->started && assignment->late)
        ask_for_state(vertex);
    vertex->started = true;
}
