/* Brings a place in line with what the root has assigned to it: its neighbours, role and policy. */
#include "sidecar/bus/path.h"
#include "sidecar/overlay/dispatch.h"
#include "sidecar/overlay/vertex.h"

static void assign_children(struct place *place, const json_t *children)
{
    GHashTableIter each;
    g_hash_table_iter_init(&each, place->children);
    for (void *path; g_hash_table_iter_next(&each, &path, NULL);)
        if (!json_object_get(children, (char *)path + strlen(place->path) + 1))
            g_hash_table_iter_remove(&each);

    json_array_clear(place->child_names);
    const char *name;
    json_t *holders;
    json_object_foreach ((json_t *)children, name, holders) {
        g_autofree char *path = g_strconcat(place->path, "/", name, NULL);
        struct channel *channel = g_hash_table_lookup(place->children, path);
        if (!channel) {
            channel = channel_new(place, DIRECTION_CHILD, path);
            g_hash_table_insert(place->children, (char *)channel_far(channel), channel);
        }
        channel_set_holders(channel, holders);
        json_array_append_new(place->child_names, json_string(name));
    }
}

static void ask_for_state(struct place *place)
{
    struct message *request = message_new("tree.resync", NULL);
    request->flags = FLAG_UNHELD;
    place_send(place, "*/" ADDRESS_ALL, request);
}

void place_assign(struct place *place, const json_t *assignment)
{
    if (place->parent)
        channel_set_holders(place->parent, json_object_get(assignment, "masters"));
    assign_children(place, json_object_get(assignment, "children"));
    place->acting = json_is_true(json_object_get(assignment, "acting"));
    if (place->acting)
        place_replay_held(place);

    json_t *policy = json_object_get(assignment, "policy");
    bool changed = !json_equal(policy, place->policy);
    if (changed) {
        json_decref(place->policy);
        place->policy = json_deep_copy(policy);
    }
    if (changed || !place->started)
        dispatch_update_modules(place);
    if (changed && place->started)
        place_publish(place, message_new("tree.policy", NULL));
    if (!place->started && json_is_true(json_object_get(assignment, "late")))
        ask_for_state(place);
    place->started = true;
}
