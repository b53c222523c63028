#include "sidecar/modules/durable/node_request.h"

#include "common/clock.h"
#include "sidecar/modules/durable/transfer.h"

void errand_init(struct errand *errand)
{
    *errand = (struct errand){.awaited = g_hash_table_new(g_str_hash, g_str_equal),
                              .ranks = g_array_new(false, false, sizeof(int)),
                              .generations = g_array_new(false, false, sizeof(struct generation))};
}

void errand_clear(struct errand *errand)
{
    g_clear_pointer(&errand->request, message_unref);
    g_hash_table_unref(errand->awaited);
    g_array_unref(errand->ranks);
    g_array_unref(errand->generations);
}

static void send_request(const struct errand *errand, const char *address)
{
    module_send(errand->root, address,
                message_new(errand->request->type, json_incref(errand->request->body)));
}

void errand_start(struct errand *errand, char *const *hosts, const char *type, json_t *body)
{
    struct errand last = *errand;
    errand_clear(errand);
    errand_init(errand);
    errand->tree = last.tree;
    errand->root = last.root;
    errand->number = last.number + 1;
    errand->heard_at = clock_now();
    errand->request = message_new(type, body);
    json_object_set_new(errand->request->body, "request", json_integer(errand->number));
    for (; hosts && *hosts; hosts++) {
        enum node_verdict verdict = tree_verdict(errand->tree, *hosts);
        if (verdict != NODE_DEAD && verdict != NODE_STARTING)
            g_hash_table_add(errand->awaited, *hosts);
    }
    send_request(errand, ADDRESS_ALL);
}

void errand_cancel(struct errand *errand)
{
    if (g_hash_table_size(errand->awaited) > 0)
        errand_start(errand, NULL, "durable.cancel", NULL);
}

static void add_answer(struct errand *errand, const struct message *answer)
{
    const json_t *ranks = json_object_get(answer->body, "ranks"),
                 *names = json_object_get(answer->body, "generations");
    for (size_t i = 0; i < json_array_size(ranks); i++)
        g_array_append_val(errand->ranks, (int){(int)json_integer_value(json_array_get(ranks, i))});
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *name = json_string_value(json_array_get(names, i));
        struct generation generation;
        if (name && generation_parse(name, &generation))
            generations_add(errand->generations, generation);
    }
    if (*message_text(answer, "error") && !errand->failed) {
        errand->failed = true;
        errand->full = message_flag(answer, "full");
        errand->damaged = message_flag(answer, "damaged");
        problem_describe(&errand->problem, "on %s: %s", answer->host,
                         message_text(answer, "error"));
    }
}

void errand_hear(struct errand *errand, const struct message *message)
{
    bool is_answer = strcmp(message->type, "durable.answer") == 0;
    const char *host = is_answer ? message->host : message_text(message, "host");
    if (!host || !g_hash_table_contains(errand->awaited, host))
        return;
    if (is_answer && message_integer(message, "request") == errand->number) {
        errand->heard_at = clock_now();
        if (message_flag(message, "working"))
            return;
        g_hash_table_remove(errand->awaited, host);
        add_answer(errand, message);
    } else if (tree_verdict(errand->tree, host) == NODE_DEAD) {
        g_hash_table_remove(errand->awaited, host);
        errand->host_lost = true;
    } else if (message_flag(message, "restarted")) {
        send_request(errand, tree_node_path(errand->tree, host));
    }
}

bool errand_is_over(struct errand *errand, double patience)
{
    guint awaited = g_hash_table_size(errand->awaited);
    if (awaited == 0 || clock_now() < errand->heard_at + patience)
        return awaited == 0;
    g_autofree const char **hosts =
        (const char **)g_hash_table_get_keys_as_array(errand->awaited, NULL);
    errand_cancel(errand);
    errand->failed = true;
    problem_describe(&errand->problem, "%s%s made no progress for %g s (--durable-timeout)",
                     hosts[0], awaited > 1 ? " and other hosts" : "", patience);
    return true;
}
