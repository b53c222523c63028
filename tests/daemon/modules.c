/* A site's modules, loaded into running daemons. */
#include "tests/daemon/fixture.h"

#include <signal.h>

static void set_module(const char *enclave, const char *name, const char *source)
{
    struct client *top = connect_to(NULL, NULL);
    ask(top, ADDRESS_ROOT,
        make("enclave.set", "{'path':'%s','policy':{'modules':{'%s':%s}}}", enclave, name, source));
    client_close(top);
}

static json_int_t loaded_version(const char *node)
{
    json_t *witness = json_object_get(json_object_get(status_of(node), "modules"), "witness");
    return json_integer_value(json_object_get(witness, "version"));
}

static int64_t edition_on(const char *node)
{
    return message_integer(ask(connect_to(node, NULL), ".", message_new("witness.edition", NULL)),
                           "edition");
}

static void install(const char *from, int version)
{
    struct process copy = process_run("cp %s site.so", from);
    assert_status(copy, 0);
    set_module("a", "witness",
               format_text("{'path':'%s','version':%d}", scratch_path("site.so"), version));
}

Test(modules, one_is_loaded_replaced_in_place_kept_over_a_restart_and_unloaded)
{
    start_tree("a/n1 b/n2");
    install(WITNESS(1), 1);
    await_condition(loaded_version("n1") == 1);
    cr_assert_eq(edition_on("n1"), 1);
    cr_assert_eq(loaded_version("n2"), 0);

    install(WITNESS(2), 2);
    await_condition(loaded_version("n1") == 2);
    cr_assert_eq(edition_on("n1"), 2);

    kill(pid_of("n1"), SIGKILL);
    process_await(&root, "its daemon was restarted");
    cr_assert_eq(edition_on("n1"), 2);

    install(scratch_write("text", "not a library"), 3);
    process_await(&root, "notice module witness did not start on n1: cannot load");
    cr_assert_eq(edition_on("n1"), 2);

    set_module("a", "witness", "null");
    await_condition(loaded_version("n1") == 0);
    stop_tree();
}

Test(modules, a_file_that_others_can_write_or_of_another_name_is_refused)
{
    start_tree("n1");
    struct process copy = process_run("install -m 666 " WITNESS(1) " open.so");
    assert_status(copy, 0);
    set_module("", "witness", format_text("{'path':'%s'}", scratch_path("open.so")));
    process_await(&root, "another user could change it");
    set_module("", "other", "{'path':'" WITNESS(1) "'}");
    process_await(&root, "calls itself witness");
    set_module("", "status", "{'path':'" WITNESS(1) "'}");
    process_await(&root, "a built-in module has that name");
    stop_tree();
}

Test(modules, the_example_passes_only_summaries_to_the_root)
{
    start_tree("--policies '{\"\":{\"load-limit\":-1,\"modules\":{\"load\":{\"path\":\"" BUILD_DIR
               "/sidecar/daemon/example/.libs/load.so\"}}}}' a/n1 a/n2");
    cr_assert_str_eq(expect(connect_to(NULL, "site.load"), "site.load")->from, "/job/a");
    process_await(&root, "notice the load on n");
    stop_tree();
}
