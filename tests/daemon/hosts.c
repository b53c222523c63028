/* Verdicts on separate hosts, with real networks to cut. */
#include "tests/daemon/fixture.h"

static void assert_only_dead(const char *hosts)
{
    for (const char *line = root.out; (line = strstr(line, "verdict ")); line++) {
        const char *host = format_text("%.2s", line + strlen("verdict "));
        const char *verdict = line + strlen("verdict nX ");
        bool grave = strncmp(verdict, "dead", 4) == 0 || strncmp(verdict, "cut", 3) == 0;
        cr_assert(!grave || strstr(hosts, host), "%s", root.out);
    }
}

static void assert_reaches_root(const char *node)
{
    struct client *client = connect_to(node, NULL);
    cr_assert_str_eq(ask(client, ADDRESS_ROOT, message_new("tree.status", NULL))->from, "/job");
    client_close(client);
}

Test(hosts, a_killed_node_is_dead_and_a_killed_daemon_is_not)
{
    start_tree_on_hosts(4, "--timeout 4 a/n1 a/n2 a/n3 n4");
    const char *master = master_of("a", 0), *replica = master_of("a", 1);
    cluster_do("ssh %s kill -9 %d", master, (int)pid_of(master));
    process_await(&root, format_text("verdict %s alive: its daemon was restarted", master));
    cluster_do("kill %s", replica);
    cluster_do("kill n4");
    process_await(&root, format_text("verdict %s dead", replica));
    process_await(&root, "verdict n4 dead");
    assert_reaches_root(master);
    stop_tree();
    assert_only_dead(format_text("%s n4", replica));
}

Test(hosts, a_silent_enclave_is_dead_to_its_last_node_and_fences_itself)
{
    start_tree_on_hosts(5, "--timeout 1 --service-net=-svc a/n1 a/n2 a/n3 a/n4 n5");
    struct client *back = connect_to("n2", NULL), *away = connect_to("n4", NULL);
    /* The service network first, or a node would be cut from the main one alone for a while. */
    for (int number = 1; number <= 4; number++)
        cluster_do("cut n%d svc", number);
    for (int number = 1; number <= 4; number++)
        cluster_do("cut n%d main", number);
    for (int number = 1; number <= 4; number++)
        process_await(&root, format_text("verdict n%d dead: nothing was heard", number));
    cluster_do("mend n2");
    const char *reason = message_text(expect(back, "tree.end"), "reason");
    cr_assert(strcmp(reason, "fenced") == 0 || strcmp(reason, "isolated") == 0, "%s", reason);
    cr_assert_str_eq(message_text(expect(away, "tree.end"), "reason"), "isolated");
    assert_reaches_root("n5");
    stop_tree();
    assert_only_dead("n1 n2 n3 n4");
    cr_assert(!root_said(" cut:"), "%s", root.out);
    cr_assert(!root_said("n2 alive: its daemon"), "%s", root.out);
}

Test(hosts, a_node_cut_from_the_main_network_reports_over_the_service_network)
{
    start_tree_on_hosts(3, "--timeout 2 --service-net 10.78.0.0/24 a/n1 a/n2 a/n3");
    cluster_do("cut n3 main");
    assert_reaches_root("n3");
    process_await(&root, "verdict n3 cut");
    cr_assert_str_eq(ask(connect_to("n1", NULL), "@n3", message_new("tree.status", NULL))->host,
                     "n3");
    cluster_do("mend n3");
    await_condition(strstr(strstr(read_text(root.out_path), "n3 cut"), "n3 alive"));
    stop_tree();
    assert_only_dead("n3");
    cr_assert(!root_said(" dead:"), "%s", root.out);
}

Test(hosts, losing_the_service_network_is_a_notice_and_the_next_fault_is_handled)
{
    start_tree_on_hosts(3, "--timeout 1.5 --service-net svc n1 n2 n3");
    for (int number = 1; number <= 3; number++)
        cluster_do("cut n%d svc", number);
    process_await(&root, "notice the service network is down");
    assert_reaches_root("n1");
    cluster_do("cut n2");
    cluster_do("kill n2");
    process_await(&root, "verdict n2 dead");
    stop_tree();
    assert_only_dead("n2");
}
