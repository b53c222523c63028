/* All that a job keeps in a node's memory: its stores, and a scratch directory for MPI. */
#include "common/files.h"
#include "diag/json.h"
#include "libftckpt/store/store.h"
#include "sidecar/messages/job.h"
#include "sidecar/modules/job/modules.h"
#include "sidecar/modules/job/site.h"

#include <errno.h>
#include <glib.h>
#include <hwloc.h>
#include <unistd.h>

#define MARK_PREFIX ".host-"

struct stores {
    struct module *module;
    char *directory, *job, *path, *scratch;
    char *mark; /* an empty file, by which hosts that share the directory see each other */
    bool keep;  /* the job has a name, so it can be resumed */
    int64_t cleared_launches;
};

static int count_cores(void)
{
    hwloc_topology_t topology;
    if (hwloc_topology_init(&topology) < 0)
        return 1;
    hwloc_topology_set_all_types_filter(topology, HWLOC_TYPE_FILTER_KEEP_NONE);
    hwloc_topology_set_type_filter(topology, HWLOC_OBJ_CORE, HWLOC_TYPE_FILTER_KEEP_ALL);
    int cores =
        hwloc_topology_load(topology) < 0 ? 1 : hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    hwloc_topology_destroy(topology);
    return MAX(cores, 1);
}

/* Hosts that are containers on one machine give the same answer, and share its cores. */
static json_t *name_machine(void)
{
    g_autofree char *boot = NULL;
    g_file_get_contents("/proc/sys/kernel/random/boot_id", &boot, NULL, NULL);
    return json_string(boot ? boot : "");
}

static json_t *list_ranks(const struct stores *stores)
{
    int *ranks;
    json_t *list = json_array();
    for (int i = 0, count = store_list_ranks(stores->path, &ranks); i < count; i++)
        json_array_append_new(list, json_integer(ranks[i]));
    free(ranks);
    return list;
}

static int discard(const struct stores *stores, struct problem *problem)
{
    if (store_prepare(stores->directory, NULL, problem) < 0)
        return -1;
    if (remove_tree(stores->path) < 0)
        return problem_set(problem, "cannot remove %s: %s", stores->path, g_strerror(errno));
    return 0;
}

static enum disposition on_prepare(void *state, const struct message *message)
{
    const struct stores *stores = state;
    struct problem problem;
    int64_t request = message_integer(message, "request");
    if ((message_flag(message, "discard") && discard(stores, &problem) < 0) ||
        store_prepare(stores->directory, stores->job, &problem) < 0 ||
        store_prepare(stores->scratch, NULL, &problem) < 0) {
        job_answer(stores->module, request, NULL, problem.text);
        return MESSAGE_PASS;
    }
    g_file_set_contents(stores->mark, "", 0, NULL);
    const char *warning = site_warning("/", stores->directory, geteuid(), stores->keep);
    job_answer(stores->module, request,
               json_pack("{s:i, s:o, s:o, s:s*}", "cores", count_cores(), "machine", name_machine(),
                         "ranks", list_ranks(stores), "warning", warning),
               NULL);
    return MESSAGE_PASS;
}

static enum disposition on_domains(void *state, const struct message *message)
{
    const struct stores *stores = state;
    const char *host = module_host(stores->module);
    const json_t *domains = json_object_get(message->body, "domains");
    const char *domain = json_string_value(json_object_get(domains, host));
    g_autofree char *path = g_build_filename(stores->scratch, SCRATCH_DOMAIN, NULL);
    g_autoptr(GError) error = NULL;
    g_file_set_contents(path, domain ? domain : host, -1, &error);
    job_answer(stores->module, message_integer(message, "request"), NULL,
               error ? error->message : NULL);
    return MESSAGE_PASS;
}

static void leave_store(const struct stores *stores)
{
    unlink(stores->mark);
    rmdir(stores->path);
}

static enum disposition on_discard(void *state, const struct message *message)
{
    const struct stores *stores = state;
    struct problem problem;
    bool failed = discard(stores, &problem) < 0;
    job_answer(stores->module, message_integer(message, "request"), NULL,
               failed ? problem.text : NULL);
    return MESSAGE_PASS;
}

/* A launch that was killed leaves MPI's files behind. The last one may still be ending. */
static enum disposition on_orders(void *state, const struct message *message)
{
    struct stores *stores = state;
    while (stores->cleared_launches + 2 < message_integer(message, "launch")) {
        g_autofree char *path =
            g_strdup_printf("%s/%" G_GINT64_FORMAT, stores->scratch, ++stores->cleared_launches);
        remove_tree(path);
    }
    return MESSAGE_PASS;
}

static bool is_shared(const struct stores *stores)
{
    g_autoptr(GDir) directory = g_dir_open(stores->path, 0, NULL);
    for (const char *name; directory && (name = g_dir_read_name(directory));)
        if (g_str_has_prefix(name, MARK_PREFIX) &&
            !g_str_equal(name + strlen(MARK_PREFIX), module_host(stores->module)))
            return true;
    return false;
}

static enum disposition on_end(void *state, const struct message *message)
{
    const struct stores *stores = state;
    const char *reason = message_text(message, "reason");
    bool job_goes_on = g_str_equal(reason, "fenced") || g_str_equal(reason, "isolated");
    /* ftrun can no longer tell this node to, and nobody can resume a job without a name. */
    if (!stores->keep && !g_str_equal(reason, "stopped") && !(job_goes_on && is_shared(stores)))
        discard(stores, NULL);
    leave_store(stores);
    remove_tree(stores->scratch);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem)
{
    (void)problem;
    if (!module_config(module))
        return NULL;
    struct stores *stores = g_new0(struct stores, 1);
    stores->module = module;
    stores->directory = json_path(module_config(module), "store");
    stores->job = json_path(module_config(module), "job");
    stores->path = job_store_path(module);
    stores->scratch = json_path(module_config(module), "scratch");
    stores->mark = g_strconcat(stores->path, "/" MARK_PREFIX, module_host(module), NULL);
    stores->keep = json_is_true(json_object_get(module_config(module), "keep"));
    module_subscribe(module, "job.prepare", on_prepare);
    module_subscribe(module, "job.domains", on_domains);
    module_subscribe(module, "job.discard", on_discard);
    module_subscribe(module, "job.orders", on_orders);
    module_subscribe(module, "tree.end", on_end);
    return stores;
}

static void stop(void *state)
{
    struct stores *stores = state;
    g_free(stores->directory);
    g_free(stores->job);
    g_free(stores->path);
    g_free(stores->scratch);
    g_free(stores->mark);
    g_free(stores);
}

const struct module_type stores_module = {MODULE_ABI, "stores", LEVEL_NODE, start, stop};
