#include "sidecar/modules/job/modules.h"
#include "diag/json.h"

char *job_store_path(const struct module *module)
{
    g_autofree char *store = json_path(module_config(module), "store");
    g_autofree char *job = json_path(module_config(module), "job");
    return g_build_filename(store, job, NULL);
}

void job_answer(struct module *module, int64_t request, json_t *body, const char *error)
{
    body = body ? body : json_object();
    json_object_set_new(body, "request", json_integer(request));
    if (error)
        json_set_text(body, "error", error);
    module_report(module, message_new("job.answer", body));
}
