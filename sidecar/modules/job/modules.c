#include "sidecar/modules/job/modules.h"

#include <glib.h>

bool job_read_config(const struct module *module, struct job_config *config,
                     struct problem *problem)
{
    if (job_config_from_json(module_config(module), config))
        return true;
    if (module_config(module))
        problem_describe(problem, "the job's configuration is malformed");
    return false;
}

void job_send_answer(struct module *module, struct node_answer answer, json_t *rest)
{
    g_autofree char *error = answer.error ? g_utf8_make_valid(answer.error, -1) : NULL;
    answer.error = error;
    struct message *message = message_new("job.answer", rest);
    json_object_update_new(message->body, node_answer_to_json(&answer));
    if (module_report(module, message) < 0)
        g_printerr("ftckptd: %s cannot answer ftrun: its queue is full\n", module_host(module));
}

enum disposition job_refuse_request(struct module *module, const struct message *request)
{
    struct node_request header;
    if (node_request_from_json(request->body, &header))
        job_send_answer(
            module,
            (struct node_answer){.request = header.request, .error = "the request is malformed"},
            NULL);
    return MESSAGE_PASS;
}
