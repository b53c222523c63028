/* Daemons, clients and the root stopped and killed on one host. */
#include "sidecar/bus/local.h"
#include "tests/daemon/fixture.h"

#include <signal.h>
#include <unistd.h>

Test(watchdogs, a_killed_daemon_is_restarted_and_its_clients_come_back)
{
    start_tree("n1 n2");
    struct client *top = connect_to(NULL, "tree.joined"),
                  *client = connect_to("n1", "client.joined");
    expect(client, "client.joined");
    pid_t first = pid_of("n1");
    kill(first, SIGKILL);
    struct message *joined = expect(top, "tree.joined");
    cr_assert(strcmp(message_text(joined, "host"), "n1") == 0 && message_flag(joined, "restarted"));
    cr_assert_str_eq(ask(client, "@n2", message_new("tree.status", NULL))->host, "n2");
    cr_assert_neq(pid_of("n1"), first);
    stop_tree();
    assert_contains(root.out, "verdict n1 daemon-lost");
    assert_contains(root.out, "verdict n1 alive: its daemon was restarted");
    cr_assert(!root_said(" dead:") && !root_said("verdict n2"), "%s", root.out);
}

Test(watchdogs, a_stopped_daemon_is_slow_and_then_replaced_but_never_dead)
{
    start_tree("--timeout 0.5 n1 n2");
    pid_t stopped = pid_of("n1");
    kill(stopped, SIGSTOP);
    process_await(&root, "verdict n1 alive: its daemon was restarted");
    await_condition(!is_running(stopped));
    stop_tree();
    assert_contains(root.out, "verdict n1 daemon-lost");
    cr_assert(!root_said(" dead:"), "%s", root.out);
}

Test(watchdogs, a_slow_daemon_that_wakes_is_alive_again)
{
    start_tree("--timeout 2 n1");
    pid_t stopped = pid_of("n1");
    kill(stopped, SIGSTOP);
    process_await(&root, "verdict n1 slow");
    kill(stopped, SIGCONT);
    process_await(&root, "verdict n1 alive");
    stop_tree();
}

Test(watchdogs, a_suspended_root_neither_loses_nor_blames_its_nodes)
{
    start_tree("--timeout 0.4 --fanout 2 n1 n2 n3");
    struct client *n3 = connect_to("n3", NULL);
    kill(root.pid, SIGSTOP);
    /* Twice as long as a node that hears nothing would last. */
    cr_assert(!client_receive(n3, 1.6));
    kill(root.pid, SIGCONT);
    ask(n3, ADDRESS_ROOT, message_new("tree.status", NULL));
    stop_tree();
    cr_assert(!root_said(" dead:"), "%s", root.out);
}

Test(watchdogs, everything_ends_when_the_root_is_killed)
{
    start_tree("--fanout 2 n1 n2 n3 n4 n5");
    struct client *n5 = connect_to("n5", NULL);
    pid_t daemons[5];
    for (int index = 0; index < 5; index++)
        daemons[index] = pid_of(format_text("n%d", index + 1));
    kill(root.pid, SIGKILL);
    cr_assert_str_eq(message_text(expect(n5, "tree.end"), "reason"), "orphaned");
    for (int index = 0; index < 5; index++)
        await_condition(!is_running(daemons[index]));
    cr_assert(access(scratch_path("tree"), F_OK) < 0);
}

Test(watchdogs, a_node_that_is_given_up_fences_itself_and_its_seat_is_filled)
{
    start_tree("a/n1 a/n2 a/n3");
    const char *victim = master_of("a", 0), *replica = master_of("a", 1);
    struct client *top = connect_to(NULL, NULL), *sidecar = connect_to(victim, NULL);
    pid_t daemon = pid_of(victim);
    client_send(top, NULL, make("driver.give-up", "{'host':'%s'}", victim));
    cr_assert_str_eq(message_text(expect(sidecar, "tree.end"), "reason"), "fenced");
    await_condition(!is_running(daemon));
    cr_assert_str_eq(master_of("a", 0), replica);
    cr_assert_str_neq(master_of("a", 1), victim);
    ask(connect_to(master_of("a", 1), NULL), ADDRESS_ROOT, message_new("tree.status", NULL));
    stop_tree();
    cr_assert(!root_said("restarted"), "%s", root.out);
}

static struct message *next_about_other(struct client *watcher, const char *type, uint32_t other)
{
    struct message *message;
    while ((message = expect(watcher, type))->client != other)
        message_unref(message);
    return message;
}

Test(watchdogs, a_daemon_and_its_client_watch_each_other)
{
    start_tree("--timeout 1 n1");
    struct client *watcher = connect_to("n1", "client");
    expect(watcher, "client.joined");
    struct client *other = connect_to("n1", NULL);
    struct message *joined = expect(watcher, "client.joined");
    cr_assert_eq(message_integer(joined, "pid"), getpid());
    cr_assert(
        json_equal(json_object_get(joined->body, "greeting"), make("x", "{'name':'test'}")->body));

    next_about_other(watcher, "client.silent", joined->client);
    double woken = clock_now();
    cr_assert_gt(client_silence(other), 0);
    client_receive(other, 0);
    double silence = client_silence(other);
    cr_assert_leq(silence, clock_now() - woken, "the daemon's heartbeats were waiting");
    next_about_other(watcher, "client.heard", joined->client);
    client_close(other);
    next_about_other(watcher, "client.left", joined->client);
    stop_tree();
}

Test(watchdogs, a_removed_socket_directory_is_made_again)
{
    start_tree("--timeout 1 n1");
    remove_tree(scratch_path("tree"));
    cr_assert_str_eq(json_string_value(json_object_get(status_of("n1"), "path")), "/job/n1");
    stop_tree();
}

Test(watchdogs, the_next_tree_clears_away_the_socket_of_a_killed_root)
{
    struct process prepare = process_run("mkdir -m 700 run run/old run/live");
    assert_status(prepare, 0);
    close(local_listen(scratch_path("run/old/root"), 0600, NULL));
    cr_assert_geq(local_listen(scratch_path("run/live/root"), 0600, NULL), 0);
    prepare = process_run("touch -d yesterday run/old/root run/live/root");
    assert_status(prepare, 0);
    root = process_start(ROOT_PROGRAM " --local n1");
    process_await(&root, "ready after");
    cr_assert(access(scratch_path("run/old"), F_OK) < 0 &&
              access(scratch_path("run/live/root"), F_OK) == 0);
}

/* The agent is called as ssh would be, and runs every daemon here. */
static void start_through_agent(const char *script, const char *arguments)
{
    scratch_write("agent", format_text("host=$1; shift\n%s\nexec sh -c \"$*\"\n", script));
    root = process_start(ROOT_PROGRAM " --agent 'sh agent' --address 127.0.0.1 --directory tree %s",
                         arguments);
    process_await(&root, "ready after");
}

Test(watchdogs, hosts_that_refuse_or_hang_at_the_start_are_dead_with_the_reason)
{
    start_through_agent("case $host in n1) echo 'Permission denied' >&2; exit 255;;\n"
                        "n2) exec sleep 1000;; esac",
                        "--launch-timeout 3 a/n1 a/n2");
    stop_tree();
    assert_contains(root.out,
                    "verdict n1 dead: its daemon could not be started: Permission denied");
    assert_contains(root.out, "verdict n2 dead: its daemon could not be started: no word came");
}

Test(watchdogs, a_node_that_answers_is_not_dead_though_no_daemon_starts_on_it)
{
    start_through_agent("if [ -e broken ]; then echo no shell >&2; exit 1; fi",
                        "--timeout 3 a/n1 a/n2 a/n3");
    const char *victim = master_of("a", 0);
    pid_t daemon = pid_of(victim);
    const char *broken = scratch_write("broken", "");
    kill(daemon, SIGKILL);
    process_await(&root, format_text("verdict %s daemon-lost", victim));
    cr_assert(master_of("a", 1) && strcmp(master_of("a", 0), victim) != 0);
    unlink(broken);
    process_await(&root, format_text("verdict %s alive", victim));
    stop_tree();
    cr_assert(!root_said(" dead:"), "%s", root.out);
}
