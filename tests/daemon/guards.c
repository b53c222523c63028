/* What a daemon refuses, on sockets of the test's own tree. */
#include "sidecar/bus/local.h"
#include "sidecar/bus/net.h"
#include "sidecar/bus/wire.h"
#include "sidecar/util/loop.h"
#include "tests/daemon/fixture.h"

#include <glib.h>
#include <sys/stat.h>
#include <unistd.h>

static void ignore_change(void *argument G_GNUC_UNUSED, bool up G_GNUC_UNUSED)
{
}

static struct link *dial(struct event_base *base, const char *secret, const char *node)
{
    struct sockaddr_in endpoint;
    cr_assert(
        endpoint_parse(json_string_value(json_object_get(status_of(node), "contact")), &endpoint));
    struct net *net = net_new(base, secret, 1, NULL);
    cr_assert(net);
    return link_new(net, &endpoint, TEST_DEADLINE, ignore_change, NULL);
}

static bool turn(struct event_base *base)
{
    return event_base_loop(base, EVLOOP_NONBLOCK) >= 0;
}

Test(guards, a_daemon_of_another_tree_is_refused_and_counted)
{
    start_tree("n1");
    char secret[NET_KEY_SIZE];
    cr_assert_eq(net_make_secret(secret, NULL), 0);
    struct event_base *base = event_base_new();
    struct link *link = dial(base, secret, "n1");
    await_condition(turn(base) && counter_of("n1", "unauthenticated") > 0);
    cr_assert(!link_is_up(link));
    stop_tree();
}

Test(guards, bad_frames_from_a_peer_are_dropped_and_counted)
{
    scratch_write("agent", "head -n 1 >boot; shift; exec sh -c \"$*\" <boot\n");
    root =
        process_start(ROOT_PROGRAM " --agent 'sh agent' --address 127.0.0.1 --directory tree n1");
    process_await(&root, "ready after");
    json_t *boot = json_load_file(scratch_path("boot"), 0, NULL);
    const char *secret = json_string_value(json_object_get(boot, "secret"));
    struct process seen =
        process_run("cat /proc/%1$d/cmdline /proc/%1$d/environ", (int)pid_of("n1"));
    g_autofree char *visible = NULL;
    gsize size;
    cr_assert(g_file_get_contents(seen.out_path, &visible, &size, NULL));
    cr_assert(size > 0 && !memmem(visible, size, secret, strlen(secret)));

    struct event_base *base = event_base_new();
    struct link *link = dial(base, secret, "n1");
    await_condition(turn(base) && link_is_up(link));
    static const size_t sizes[] = {0, 7, 500, WIRE_MAX_FRAME + 1};
    for (size_t index = 0; index < G_N_ELEMENTS(sizes); index++)
        cr_assert_eq(link_send(link, calloc(1, sizes[index] + 1), sizes[index]), 0);
    await_condition(turn(base) && counter_of("n1", "malformed") == G_N_ELEMENTS(sizes));
    stop_tree();
    cr_assert(!root_said("verdict"), "%s", root.out);
}

Test(guards, a_client_that_sends_nonsense_is_dropped_and_counted)
{
    start_tree("n1");
    int fd = local_connect(scratch_path("tree/node-n1"));
    cr_assert_eq(write(fd, "GET / HTTP/1.0\r\n\r\n", 18), 18);
    char byte;
    await_condition(read(fd, &byte, 1) == 0);
    struct client *client = connect_to("n1", NULL);
    client_send(client, "/job/**/n1", message_new("misaddressed", NULL));
    cr_assert_eq(client_flush(client, TEST_DEADLINE), 0);
    cr_assert_eq(counter_of("n1", "malformed"), 2);
    stop_tree();
}

Test(guards, on_one_host_the_sockets_are_private_and_on_loopback)
{
    root = process_start(ROOT_PROGRAM " --directory tree localhost");
    process_await(&root, "ready after");
    static const char *const paths[] = {"tree", "tree/root", "tree/node-localhost"};
    for (size_t index = 0; index < G_N_ELEMENTS(paths); index++) {
        struct stat status;
        cr_assert(stat(scratch_path("%s", paths[index]), &status) == 0 && !(status.st_mode & 077));
    }
    assert_contains(json_string_value(json_object_get(status_of(NULL), "contact")), "127.0.0.1:");
    struct client *client = client_open(scratch_path("tree"), CLIENT_TO_NODE, NULL, NULL, NULL);
    assert_contains(message_text(ask(client, ".", message_new("tree.status", NULL)), "contact"),
                    "127.0.0.1:");
    stop_tree();
}

static void assert_refused(const char *arguments, const char *sentence)
{
    struct process refused = process_run(ROOT_PROGRAM " --local %s", arguments);
    assert_status(refused, 1);
    assert_contains(refused.err, sentence);
}

Test(guards, a_directory_that_others_could_have_prepared_is_refused)
{
    struct process prepare = process_run("sh -c 'mkdir -m 777 open; mkdir mine; ln -s mine link'");
    assert_status(prepare, 0);
    assert_refused("--directory open n1", "other users can write to it");
    assert_refused("--directory open/tree n1", "other users can write to it");
    assert_refused("--directory link n1", "it is a link or a file");
    if (chown(scratch_path("mine"), geteuid() + 1, (gid_t)-1) == 0)
        assert_refused("--directory mine n1", "it belongs to user");
    assert_refused("--directory tree --service-net nowhere0 n1",
                   "no address on the service network");
}
