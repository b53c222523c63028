/* At the root: tells of the nodes and enclaves, and changes policies. */
#include "common/hostlist.h"
#include "sidecar/overlay/root/root.h"

struct admin {
    struct module *module;
    struct tree *tree;
};

/* The enclave's nodes with that verdict, as one folded list. NULL if there are none. */
static json_t *fold_hosts(const struct plan *plan, const struct enclave *enclave,
                          enum node_verdict verdict)
{
    g_autoptr(GPtrArray) names = g_ptr_array_new();
    for (size_t index = enclave->begin; index < enclave->end; index++) {
        const struct plan_node *node = plan->nodes->pdata[index];
        if (node->verdict == verdict)
            g_ptr_array_add(names, node->name);
    }
    if (names->len == 0)
        return NULL;
    char *folded = or_abort(hostlist_fold((const char *const *)names->pdata, names->len));
    json_t *hosts = json_pack("{s:i, s:s}", "count", (int)names->len, "hosts", folded);
    free(folded);
    return hosts;
}

static json_t *describe(const struct plan *plan, const struct enclave *enclave)
{
    json_t *masters = plan_master_names(enclave), *verdicts = json_object();
    for (enum node_verdict verdict = NODE_STARTING; verdict <= NODE_DEAD; verdict++)
        json_object_set_new(verdicts, node_verdict_name(verdict),
                            fold_hosts(plan, enclave, verdict));
    return json_pack("{s:s, s:o, s:o, s:o}", "path", enclave->path, "masters", masters, "verdicts",
                     verdicts, "policy", json_deep_copy(enclave->policy));
}

static void list_below(const struct plan *plan, const struct enclave *enclave, json_t *list)
{
    json_array_append_new(list, describe(plan, enclave));
    for (guint index = 0; index < enclave->enclaves->len; index++)
        list_below(plan, enclave->enclaves->pdata[index], list);
}

/* "enclave.list" {path} and "enclave.set" {path, policy} both answer {enclaves}. */
static enum disposition answer(void *state, const struct message *request)
{
    const struct admin *admin = state;
    struct plan *plan = admin->tree->plan;
    bool sets = strcmp(request->type, "enclave.set") == 0;
    if (request->flags & FLAG_REPLY)
        return MESSAGE_PASS;
    struct problem problem = {""};
    struct enclave *enclave = plan_find_enclave(plan, message_text(request, "path"));
    json_t *list = json_array();
    if (!enclave)
        problem_describe(&problem, "there is no such enclave in %s", plan->root->path);
    else if (!sets || plan_patch_policy(plan, enclave, json_object_get(request->body, "policy"),
                                        &problem) == 0)
        list_below(plan, enclave, list);
    tree_replan(admin->tree);
    json_t *body =
        json_pack("{s:o, s:s*}", "enclaves", list, "error", *problem.text ? problem.text : NULL);
    module_reply(admin->module, request, message_new("enclave.list", body));
    return MESSAGE_HANDLED;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct admin *admin = g_new(struct admin, 1);
    *admin = (struct admin){module, module_argument(module)};
    module_subscribe(module, "enclave.list", answer);
    module_subscribe(module, "enclave.set", answer);
    return admin;
}

const struct module_type admin_module = {MODULE_ABI, "admin", LEVEL_ROOT, start, g_free};
