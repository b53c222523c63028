/* What ftctl asks of the advisor. */
#include "common/hostlist.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/advisor_state.h"

struct selection {
    const struct roll *roll;
    GPtrArray *nodes;
};

static int select_one(const char *name, void *context, struct problem *problem G_GNUC_UNUSED)
{
    struct selection *selection = context;
    struct roll_node *node = roll_find(selection->roll, name);
    if (node)
        g_ptr_array_add(selection->nodes, node);
    return 0;
}

static enum disposition answer(struct advisor *advisor, const struct message *request, json_t *body)
{
    module_reply(advisor->module, request, message_new("diagnosis.answer", body));
    return MESSAGE_HANDLED;
}

/* NULL, and the request is refused, if its host list is not one. */
static GPtrArray *select_nodes(struct advisor *advisor, const struct message *request)
{
    struct selection selection = {&advisor->roll, g_ptr_array_new()};
    struct problem problem;
    if (hostlist_each(message_text(request, "nodes"), select_one, &selection, &problem) == 0)
        return selection.nodes;
    json_t *body = json_object();
    json_set_text(body, "error", problem.text);
    answer(advisor, request, body);
    g_ptr_array_unref(selection.nodes);
    return NULL;
}

/* By its whole path, or by the part below the root. */
static bool is_in_enclave(const char *path, const char *enclave)
{
    const char *start = *enclave == '/' ? path : strchr(path + 1, '/') + 1;
    size_t length = strlen(enclave) - (g_str_has_suffix(enclave, "/") ? 1 : 0);
    return strncmp(start, enclave, length) == 0 && start[length] == '/';
}

static enum disposition on_status(void *state, const struct message *request)
{
    struct advisor *advisor = state;
    g_autoptr(GPtrArray) named = *message_text(request, "nodes")
                                     ? select_nodes(advisor, request)
                                     : g_ptr_array_ref(advisor->roll.nodes);
    if (!named)
        return MESSAGE_HANDLED;
    const char *wanted = message_text(request, "state"),
               *enclave = message_text(request, "enclave");
    g_autoptr(GPtrArray) nodes = g_ptr_array_new();
    for (guint i = 0; i < named->len; i++) {
        struct roll_node *node = named->pdata[i];
        if (g_str_has_prefix(node_state_name(node->state), wanted) &&
            (!*enclave || is_in_enclave(tree_node_path(advisor->tree, node->name), enclave)))
            g_ptr_array_add(nodes, node);
    }
    return answer(advisor, request, roll_summary(nodes));
}

static json_t *names_of(const GPtrArray *nodes)
{
    json_t *names = json_array();
    for (guint i = 0; i < nodes->len; i++)
        json_array_append_new(names, json_string(((struct roll_node *)nodes->pdata[i])->name));
    return names;
}

/* A job that does not fit elsewhere runs on, as under a scheduler's drain. */
static enum disposition on_drain(void *state, const struct message *request)
{
    struct advisor *advisor = state;
    const struct steering *steering = &advisor->options.steering;
    g_autoptr(GPtrArray) nodes = select_nodes(advisor, request);
    if (!nodes)
        return MESSAGE_HANDLED;
    bool busy = false;
    for (guint i = 0; i < nodes->len; i++) {
        struct roll_node *node = nodes->pdata[i];
        enum node_state before = node->state;
        roll_drain(node, message_text(request, "reason"));
        advisor_note_state(advisor, node, before);
        busy |= steering->is_busy(steering->argument, node->name);
    }
    json_t *names = names_of(nodes);
    bool moves = busy && steering->fits_without(steering->argument, names);
    if (moves)
        steering->leave(steering->argument, names, "it was drained by hand");
    return answer(advisor, request,
                  json_pack("{so sb sb}", "nodes", names, "busy", busy, "moves", moves));
}

static enum disposition on_resume(void *state, const struct message *request)
{
    struct advisor *advisor = state;
    g_autoptr(GPtrArray) nodes = select_nodes(advisor, request);
    if (!nodes)
        return MESSAGE_HANDLED;
    for (guint i = 0; i < nodes->len; i++) {
        struct roll_node *node = nodes->pdata[i];
        enum node_state before = node->state;
        roll_repair(node);
        advisor_note_state(advisor, node, before);
        if (node->lost_at)
            continue;
        desk_forget_node(advisor->desk, node->name);
        module_send(advisor->module, tree_node_path(advisor->tree, node->name),
                    message_new("diagnosis.forget", NULL));
        advisor_check_node(advisor, node, OCCASION_JOB | OCCASION_IDLE);
    }
    return answer(advisor, request, json_pack("{so}", "nodes", names_of(nodes)));
}

static enum disposition on_recall(void *advisor, const struct message *request)
{
    advisor_recall(advisor, false);
    advisor_send_reload(advisor);
    return answer(advisor, request, NULL);
}

void advisor_subscribe_requests(struct module *module)
{
    module_subscribe(module, "diagnosis.status", on_status);
    module_subscribe(module, "diagnosis.drain", on_drain);
    module_subscribe(module, "diagnosis.resume", on_resume);
    module_subscribe(module, "diagnosis.recall", on_recall);
}
