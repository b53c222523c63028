#include "sidecar/overlay/status.h"

#include "sidecar/overlay/dispatch.h"
#include "sidecar/overlay/plugin.h"

#include <unistd.h>

enum {
    MAX_TYPES = 256
};

struct status {
    struct module *module;
    json_t *faults; /* how many of each type have come here */
};

static enum disposition count_fault(void *state, const struct message *message)
{
    struct status *status = state;
    bool room = json_object_size(status->faults) < MAX_TYPES;
    const char *type =
        room || json_object_get(status->faults, message->type) ? message->type : "fault";
    json_object_set_new(status->faults, type,
                        json_integer(json_whole(status->faults, type) + message->count));
    return MESSAGE_PASS;
}

static json_t *describe_modules(const struct place *place)
{
    json_t *modules = json_object();
    for (guint index = 0; index < place->modules->len; index++) {
        const struct module *module = place->modules->pdata[index];
        json_object_set_new(modules, module->type->name,
                            module->plugin ? json_deep_copy(module->plugin->source)
                                           : json_object());
    }
    return modules;
}

static json_t *describe_counters(const struct daemon *daemon)
{
    const struct daemon_counters *counters = &daemon->counters;
    return json_pack("{s:I, s:I, s:I, s:I, s:I, s:I, s:I}", "frames", (json_int_t)counters->frames,
                     "unauthenticated", (json_int_t)listener_refusals(daemon->listener),
                     "malformed", (json_int_t)counters->malformed, "stray",
                     (json_int_t)counters->stray, "repeated", (json_int_t)counters->repeated,
                     "folded", (json_int_t)counters->folded, "overflowed",
                     (json_int_t)counters->overflowed);
}

static enum disposition answer(void *state, const struct message *request)
{
    struct status *status = state;
    const struct place *place = status->module->place;
    if (request->flags & FLAG_REPLY)
        return MESSAGE_PASS;
    struct message *reply = message_new(
        "tree.status",
        json_pack("{s:s, s:s, s:i, s:s, s:b, s:o, s:o, s:o, s:o, s:o}", "path", place->path, "host",
                  place->daemon->host, "pid", (int)getpid(), "contact", place->daemon->contact,
                  "acting", place->acting, "policy", json_deep_copy(place->policy), "modules",
                  describe_modules(place), "module_errors", json_copy(place->module_errors),
                  "faults", json_copy(status->faults), "counters",
                  describe_counters(place->daemon)));
    reply->flags = FLAG_UNHELD;
    module_reply(status->module, request, reply);
    return MESSAGE_HANDLED;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct status *status = g_new(struct status, 1);
    *status = (struct status){module, json_object()};
    module_subscribe(module, "fault", count_fault);
    module_subscribe(module, "tree.status", answer);
    return status;
}

static void stop(void *state)
{
    json_decref(((struct status *)state)->faults);
    g_free(state);
}

const struct module_type status_module = {
    MODULE_ABI, "status", LEVEL_NODE | LEVEL_GROUP | LEVEL_ROOT, start, stop,
};
