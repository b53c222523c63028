#include "sidecar/modules/affinity/affinity.h"

#include "sidecar/messages/tree.h"

#include <glib.h>

/* Ranks come and go together, and a short job need never pay for reading the topology. */
static const double SETTLE_SECONDS = 0.5;

struct affinity {
    struct module_timer *timer;
    GHashTable *pids; /* by client. A sidecar has the binding that its rank inherits */
    hwloc_topology_t topology;
    hwloc_cpuset_t allowed;
};

void affinity_choose(hwloc_topology_t topology, hwloc_const_cpuset_t allowed,
                     hwloc_const_cpuset_t busy, hwloc_cpuset_t chosen)
{
    hwloc_bitmap_andnot(chosen, allowed, busy);
    for (hwloc_obj_t core = NULL;
         (core = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_CORE, core));)
        if (hwloc_bitmap_intersects(core->cpuset, busy))
            hwloc_bitmap_andnot(chosen, chosen, core->cpuset);
    if (hwloc_bitmap_iszero(chosen))
        hwloc_bitmap_andnot(chosen, allowed, busy);
    if (hwloc_bitmap_iszero(chosen))
        hwloc_bitmap_copy(chosen, allowed);
}

static int load_topology(struct affinity *affinity)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return -1;
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    /* That back end runs on each core in turn, which is just what a daemon should not do. */
    hwloc_topology_set_components(topology, HWLOC_TOPOLOGY_COMPONENTS_FLAG_BLACKLIST, "x86");
    if (hwloc_topology_load(topology) < 0 ||
        hwloc_get_cpubind(topology, affinity->allowed, HWLOC_CPUBIND_PROCESS) < 0) {
        hwloc_topology_destroy(topology);
        return -1;
    }
    affinity->topology = topology;
    return 0;
}

static void rebind(void *state)
{
    struct affinity *affinity = state;
    if (!affinity->topology && load_topology(affinity) < 0)
        return;
    hwloc_cpuset_t busy = hwloc_bitmap_alloc(), set = hwloc_bitmap_alloc();
    GHashTableIter each;
    g_hash_table_iter_init(&each, affinity->pids);
    for (void *pid; g_hash_table_iter_next(&each, NULL, &pid);)
        if (hwloc_get_proc_cpubind(affinity->topology, GPOINTER_TO_INT(pid), set,
                                   HWLOC_CPUBIND_THREAD) == 0 &&
            !hwloc_bitmap_isincluded(affinity->allowed, set))
            hwloc_bitmap_or(busy, busy, set);
    affinity_choose(affinity->topology, affinity->allowed, busy, set);
    hwloc_set_cpubind(affinity->topology, set, HWLOC_CPUBIND_PROCESS);
    hwloc_bitmap_free(busy);
    hwloc_bitmap_free(set);
}

static enum disposition track_client(void *state, const struct message *message)
{
    struct affinity *affinity = state;
    void *client = GUINT_TO_POINTER(message->client);
    struct client_joined joined;
    if (strcmp(message->type, "client.left") == 0)
        g_hash_table_remove(affinity->pids, client);
    else if (client_joined_decode(message, &joined))
        g_hash_table_insert(affinity->pids, client, GINT_TO_POINTER(joined.pid));
    module_timer_start(affinity->timer, SETTLE_SECONDS, 0);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct affinity *affinity = g_new(struct affinity, 1);
    *affinity = (struct affinity){
        .timer = module_timer_new(module, rebind),
        .pids = g_hash_table_new(NULL, NULL),
        .allowed = hwloc_bitmap_alloc(),
    };
    module_subscribe(module, "client.joined", track_client);
    module_subscribe(module, "client.left", track_client);
    return affinity;
}

static void stop(void *state)
{
    struct affinity *affinity = state;
    if (affinity->topology)
        hwloc_topology_destroy(affinity->topology);
    hwloc_bitmap_free(affinity->allowed);
    g_hash_table_unref(affinity->pids);
    g_free(affinity);
}

const struct module_type affinity_module = {MODULE_ABI, "affinity", LEVEL_NODE, start, stop};
