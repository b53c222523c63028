#include "tests/daemon/fixture.h"

#include <glib.h>

struct process root;

void start_tree(const char *arguments)
{
    root = process_start(ROOT_PROGRAM " --local --directory tree %s", arguments);
    process_await(&root, "ready after");
}

void start_tree_on_hosts(int count, const char *arguments)
{
    cluster_boot(count);
    root = cluster_start(ROOT_PROGRAM " --directory tree %s", arguments);
    process_await(&root, "ready after");
}

void stop_tree(void)
{
    struct client *client = connect_to(NULL, NULL);
    client_send(client, NULL, message_new("driver.stop", NULL));
    process_wait(&root);
    client_close(client);
    assert_status(root, 0);
}

struct client *connect_to(const char *node, const char *prefix)
{
    struct problem problem;
    struct client *client =
        client_open(node ? scratch_path("tree/node-%s", node) : scratch_path("tree"),
                    node ? CLIENT_TO_SOCKET : CLIENT_TO_ROOT, (const char *[]){prefix, NULL},
                    json_pack("{s:s}", "name", "test"), &problem);
    cr_assert(client, "%s", problem.text);
    ask(client, ".", message_new("tree.status", NULL));
    return client;
}

struct message *make(const char *type, const char *body, ...)
{
    va_list arguments;
    va_start(arguments, body);
    g_autofree char *text = g_strdelimit(g_strdup_vprintf(body, arguments), "'", '"');
    va_end(arguments);
    json_t *parsed = json_loads(text, 0, NULL);
    cr_assert(parsed, "not JSON: %s", text);
    return message_new(type, parsed);
}

struct message *ask(struct client *client, const char *to, struct message *request)
{
    struct problem problem;
    const char *type = format_text("%s", request->type);
    struct message *reply = client_request(client, to, request, TEST_DEADLINE, &problem);
    cr_assert(reply, "%s to %s: %s\n%s", type, to, problem.text,
              root.out_path ? read_text(root.out_path) : "");
    return reply;
}

struct message *expect(struct client *client, const char *type)
{
    for (;;) {
        struct message *message = client_receive(client, TEST_DEADLINE);
        cr_assert(message, "no %s came\n%s", type, read_text(root.out_path));
        if (strcmp(message->type, type) == 0)
            return message;
        message_unref(message);
    }
}

static json_t *ask_once(const char *node, const char *to, struct message *request)
{
    struct client *client = connect_to(node, NULL);
    json_t *body = ask(client, to, request)->body;
    client_close(client);
    return body;
}

json_t *status_of(const char *node)
{
    return ask_once(node, ".", message_new("tree.status", NULL));
}

pid_t pid_of(const char *node)
{
    pid_t pid = (pid_t)json_integer_value(json_object_get(status_of(node), "pid"));
    cr_assert(pid > 0);
    return pid;
}

json_int_t counter_of(const char *node, const char *name)
{
    return json_integer_value(json_object_get(json_object_get(status_of(node), "counters"), name));
}

const char *master_of(const char *enclave, size_t index)
{
    json_t *body = ask_once(NULL, ADDRESS_ROOT, make("enclave.list", "{'path':'%s'}", enclave));
    json_t *first = json_array_get(json_object_get(body, "enclaves"), 0);
    return json_string_value(json_array_get(json_object_get(first, "masters"), index));
}

bool is_running(pid_t pid)
{
    const char *state = strrchr(read_text(format_text("/proc/%d/stat", (int)pid)), ')');
    return state && state[2] != 'Z';
}

bool root_said(const char *text)
{
    return strstr(read_text(root.out_path), text) != NULL;
}
