/* What arrives where, how often and in what order, also while masters fail. */
#include "tests/daemon/fixture.h"

#include <glib.h>
#include <signal.h>

#define RACKS "a/x/n1 a/x/n2 a/n3 b/n4 b/n5"

static int compare_texts(const void *a, const void *b)
{
    return strcmp(*(char *const *)a, *(char *const *)b);
}

/* The vertices that answer, once there are `expected` and a later request has gone round them all.
 */
static const char *vertices_at(struct client *client, const char *address, guint expected)
{
    enum {
        ALL_VERTICES = 9
    };
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    client_send(client, address, message_new("witness.edition", NULL));
    client_send(client, "/**", make("witness.storm", "{'count':0}"));
    for (int ended = 0; ended < ALL_VERTICES || paths->len < expected;) {
        struct message *answer = expect(client, "answer");
        if (json_object_get(answer->body, "refused"))
            ended++;
        else
            g_ptr_array_add(paths, answer->from);
    }
    g_ptr_array_sort(paths, compare_texts);
    g_ptr_array_add(paths, NULL);
    return g_strjoinv(" ", (char **)paths->pdata);
}

Test(delivery, addresses_reach_exactly_their_vertices)
{
    start_tree(WITH_WITNESS RACKS);
    struct client *n1 = connect_to("n1", NULL);
    static const char *const cases[][2] = {
        {".", "/job/a/x/n1"},
        {"..", "/job/a/x"},
        {"../*", "/job/a/x/n1 /job/a/x/n2"},
        {"../../n3", "/job/a/n3"},
        {"/", "/job"},
        {"/job/*", "/job/a /job/b"},
        {"/job/*/n5", "/job/b/n5"},
        {"/job/b/**", "/job/b /job/b/n4 /job/b/n5"},
        {"/job/c/**", ""},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_auto(GStrv) vertices = g_strsplit(cases[index][1], " ", -1);
        const char *found = vertices_at(n1, cases[index][0], g_strv_length(vertices));
        cr_assert_str_eq(found, cases[index][1]);
    }
    cr_assert_str_eq(ask(n1, "@n5", message_new("witness.edition", NULL))->from, "/job/b/n5");
    stop_tree();
    cr_assert(!root_said("verdict"), "%s", root.out);
}

Test(delivery, a_report_rises_until_it_is_handled)
{
    start_tree(WITH_WITNESS RACKS);
    struct client *n1 = connect_to("n1", NULL), *top = connect_to(NULL, "");
    static const char *const catchers[] = {"/job/a/x/n1", "/job/a/x", "/job/a"};
    for (size_t index = 0; index < G_N_ELEMENTS(catchers); index++)
        client_send(n1, NULL, make("thrown.up", "{'by':'%s'}", catchers[index]));
    client_send(n1, NULL, make("thrown.up", "{'by':'/job/b'}"));
    struct message *uncaught = NULL;
    for (int caught = 0; caught < 3 || !uncaught;) {
        struct message *message = client_receive(top, TEST_DEADLINE);
        cr_assert(message);
        if (strcmp(message->type, "caught") == 0) {
            cr_assert_str_eq(message->from, message_text(message, "by"));
            caught++;
        } else if (strcmp(message->type, "thrown.up") == 0) {
            cr_assert_str_eq(message_text(message, "by"), "/job/b");
            uncaught = message;
        }
    }
    cr_assert_str_eq(uncaught->from, "/job/a/x/n1");
    cr_assert_str_eq(uncaught->host, "n1");
    stop_tree();
}

Test(delivery, each_enclave_has_its_own_policy)
{
    start_tree(
        "--policies '{\"\":{\"k\":1,\"j\":1},\"a\":{\"k\":2,\"absorb\":[\"fault.disk\"]}}' " RACKS);
    cr_assert(
        json_equal(json_object_get(status_of("n1"), "policy"), make("x", "{'k':2,'j':1}")->body));
    cr_assert(
        json_equal(json_object_get(status_of("n4"), "policy"), make("x", "{'k':1,'j':1}")->body));

    struct client *top = connect_to(NULL, "fault"), *n1 = connect_to("n1", NULL);
    client_send(n1, NULL, message_new("fault.disk.read", NULL));
    cr_assert_eq(client_flush(n1, TEST_DEADLINE), 0);
    client_send(connect_to("n4", NULL), NULL, message_new("fault.disk.read", NULL));
    cr_assert_str_eq(expect(top, "fault.disk.read")->host, "n4");

    struct client *n4 = connect_to("n4", "tree.policy");
    ask(top, "/", make("enclave.set", "{'path':'/job/b','policy':{'k':3}}"));
    expect(n4, "tree.policy");
    cr_assert(
        json_equal(json_object_get(status_of("n4"), "policy"), make("x", "{'k':3,'j':1}")->body));
    struct problem problem;
    cr_assert(!client_request(top, "/", make("enclave.set", "{'path':'c','policy':{}}"),
                              TEST_DEADLINE, &problem));
    assert_contains(problem.text, "no such enclave");
    stop_tree();
}

static void send_numbered(struct client *client, const char *to, const char *type, int from,
                          int end)
{
    for (int index = from; index < end; index++)
        cr_assert_eq(client_send(client, to, make(type, "{'index':%d}", index)), 0);
}

/* Lets the sender run too, as it has no thread of its own. */
static void expect_numbered(struct client *receiver, struct client *sender, int from, int end)
{
    double deadline = clock_now() + TEST_DEADLINE;
    for (int index = from; index < end;) {
        message_unref(client_receive(sender, 0));
        struct message *message = client_receive(receiver, 0.001);
        cr_assert(clock_now() < deadline, "%d never came\n%s", index, read_text(root.out_path));
        if (message && message_integer(message, "index") != index++)
            cr_assert_fail("%d came for %d", (int)message_integer(message, "index"), index - 1);
        message_unref(message);
    }
}

static const char *node_without_a_seat(const char *enclave)
{
    for (int number = 1;; number++) {
        const char *name = format_text("n%d", number);
        if (strcmp(name, master_of(enclave, 0)) != 0 && strcmp(name, master_of(enclave, 1)) != 0)
            return name;
    }
}

Test(delivery, no_report_is_lost_or_repeated_while_daemons_are_killed)
{
    start_tree("a/x/n1 a/x/n2 a/x/n3 a/n4 a/n5");
    struct client *top = connect_to(NULL, "numbered"), *n3 = connect_to("n3", NULL);
    static const char *const victims[][2] = {
        {"n1", NULL}, {"n2", NULL}, {"n3", NULL}, {"n4", "n5"}, {"n1", "n2"}, {"n3", "n4"},
    };
    for (int round = 0; round < (int)G_N_ELEMENTS(victims); round++) {
        pid_t first = pid_of(victims[round][0]);
        pid_t second = victims[round][1] ? pid_of(victims[round][1]) : first;
        send_numbered(n3, NULL, "numbered", 500 * round, 500 * round + 400);
        kill(first, SIGKILL);
        kill(second, SIGKILL);
        send_numbered(n3, NULL, "numbered", 500 * round + 400, 500 * round + 500);
        expect_numbered(top, n3, 500 * round, 500 * round + 500);
    }
    cr_assert_eq(client_flush(n3, TEST_DEADLINE), 0);
    cr_assert(!client_receive(top, 0));
    stop_tree();
    cr_assert(!root_said(" dead:"), "%s", root.out);
}

Test(delivery, commands_pass_a_stopped_master_and_arrive_once)
{
    start_tree("a/n1 a/n2 a/n3");
    struct client *top = connect_to(NULL, NULL);
    struct client *node = connect_to(node_without_a_seat("a"), "numbered");
    pid_t acting = pid_of(master_of("a", 0));
    kill(acting, SIGSTOP);
    send_numbered(top, ADDRESS_ALL, "numbered", 0, 200);
    expect_numbered(node, top, 0, 200);
    kill(acting, SIGCONT);
    send_numbered(top, ADDRESS_ALL, "numbered", 200, 400);
    expect_numbered(node, top, 200, 400);
    stop_tree();
}

Test(delivery, a_replica_sends_what_its_master_had_not_and_no_more)
{
    start_tree(WITH_WITNESS "a/n1 a/n2 a/n3");
    struct client *top = connect_to(NULL, "summary");
    struct client *node = connect_to(node_without_a_seat("a"), "tree.resync");
    pid_t acting = pid_of(master_of("a", 0));
    send_numbered(node, NULL, "item", 0, 50);
    expect_numbered(top, node, 0, 50);
    kill(acting, SIGSTOP);
    send_numbered(node, NULL, "item", 50, 100);
    cr_assert_eq(client_flush(node, TEST_DEADLINE), 0);
    kill(acting, SIGKILL);
    expect(node, "tree.resync");
    send_numbered(node, NULL, "item", 100, 150);
    expect_numbered(top, node, 50, 150);
    stop_tree();
}

Test(delivery, a_storm_is_folded_and_both_masters_count_all_of_it)
{
    start_tree(WITH_WITNESS "a/n1 a/n2 a/n3");
    struct client *top = connect_to(NULL, "fault");
    struct message *answer =
        ask(top, "@n3", make("witness.storm", "{'type':'fault.memory','count':30000}"));
    cr_assert_eq(message_integer(answer, "refused"), 0);
    int messages = 0;
    uint32_t total = 0;
    for (; total < 30000; messages++)
        total += expect(top, "fault.memory")->count;
    cr_assert_eq(total, 30000);
    cr_assert_lt(messages, 1500);

    json_t *picture = make("x", "{'fault.memory':30000}")->body;
    client_send(top, "/job/a", message_new("tree.status", NULL));
    for (bool same = false; !same;) {
        struct message *one = expect(top, "tree.status"), *other = expect(top, "tree.status");
        cr_assert_str_neq(one->host, other->host);
        cr_assert_neq(message_flag(one, "acting"), message_flag(other, "acting"));
        same = json_equal(json_object_get(one->body, "faults"), picture) &&
               json_equal(json_object_get(other->body, "faults"), picture);
        cr_assert_lt(messages++, 20000, "the pictures never agreed");
        client_send(top, "/job/a", message_new("tree.status", NULL));
    }
    stop_tree();
}

Test(delivery, a_full_queue_refuses_and_loses_nothing_that_it_took)
{
    start_tree(WITH_WITNESS "n1");
    struct client *top = connect_to(NULL, "numbered"), *n1 = connect_to("n1", NULL);
    struct message *answer =
        ask(n1, ".", make("witness.storm", "{'type':'numbered','count':20000}"));
    int refused = (int)message_integer(answer, "refused");
    cr_assert(refused > 0 && refused < 10000, "%d were refused", refused);
    expect_numbered(top, n1, 0, 20000 - refused);
    cr_assert_eq(counter_of("n1", "overflowed"), refused);
    stop_tree();
}

Test(delivery, a_command_that_finds_no_room_on_its_way_down_is_reported)
{
    start_tree("--timeout 60 n1");
    struct client *top = connect_to(NULL, NULL), *listener = connect_to(NULL, "tree.notice");
    pid_t stopped = pid_of("n1");
    kill(stopped, SIGSTOP);
    g_autofree void *bytes = g_malloc0(MESSAGE_MAX_PAYLOAD);
    for (int index = 0; index < 17; index++) {
        client_send(top, "n1",
                    message_attach(message_new("piece", NULL), bytes, MESSAGE_MAX_PAYLOAD));
        ask(top, ".", message_new("tree.status", NULL));
    }
    assert_contains(message_text(expect(listener, "tree.notice"), "text"),
                    "/job has dropped a message \"piece\"");
    kill(stopped, SIGCONT);
    stop_tree();
}

Test(delivery, a_message_that_does_not_decode_is_counted_and_answered)
{
    start_tree("n1");
    struct client *top = connect_to(NULL, NULL);
    client_send(top, ".", make("enclave.list", "{'path':7}"));
    assert_contains(message_text(expect(top, "enclave.list"), "error"), "must be a string");
    cr_assert_eq(counter_of(NULL, "malformed"), 1);
    stop_tree();
}

Test(delivery, bulk_goes_from_node_to_node_beside_the_tree)
{
    start_tree(WITH_WITNESS "a/n1 a/n2 b/n3 b/n4 c/n5 c/n6");
    struct client *n4 = connect_to("n4", "piece");
    client_send(connect_to("n1", NULL), ".", make("witness.copy", "{'host':'n4','pieces':20}"));
    for (int index = 0; index < 20; index++) {
        struct message *piece = expect(n4, "piece");
        const unsigned char *bytes = piece->payload;
        cr_assert_eq(message_integer(piece, "index"), index);
        cr_assert(piece->payload_size == 1 << 20 && bytes[0] == index &&
                  memcmp(bytes, bytes + 1, piece->payload_size - 1) == 0);
        message_unref(piece);
    }
    stop_tree();
}

Test(delivery, commands_sent_just_before_the_stop_arrive_before_the_end)
{
    start_tree("--fanout 2 n1 n2 n3 n4 n5");
    struct client *top = connect_to(NULL, NULL), *n5 = connect_to("n5", "numbered");
    pid_t daemon = pid_of("n5");
    send_numbered(top, ADDRESS_ALL, "numbered", 0, 20);
    cr_assert_eq(client_flush(top, TEST_DEADLINE), 0);
    stop_tree();
    expect_numbered(n5, top, 0, 20);
    cr_assert_str_eq(message_text(expect(n5, "tree.end"), "reason"), "stopped");
    cr_assert(!is_running(daemon));
    cr_assert(!g_file_test(scratch_path("tree"), G_FILE_TEST_EXISTS));
}
