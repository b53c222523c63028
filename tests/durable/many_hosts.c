#include "tests/durable/jobs.h"

#include <signal.h>

/* Hosts by their digits. ftrun is held still, so that it cannot recover between two of them. */
static void kill_at_once(const struct process *job, const char *hosts)
{
    cluster_signal(job, SIGSTOP);
    /* nsenter stops with its child, and wakes it on being woken. */
    await_condition(strstr(read_text(format_text("/proc/%d/stat", job->pid)), ") T "));
    for (; *hosts; hosts++)
        cluster_do("kill n%c", *hosts);
    kill(job->pid, SIGCONT);
}

static void resume_on(const char *hosts, int step)
{
    struct process job =
        cluster_run(FTRUN "-n 4 --host %s --resume-anyway workload --steps %d", hosts, step + 7);
    assert_status(job, 0);
    assert_contains(job.out, format_text("resumed at step %d\n", step));
    assert_contains(job.out, true_result(step + 7));
    cr_assert(!exists("durable/sim"));
}

Test(durable_hosts, every_memory_is_wiped_and_then_a_new_allocation_resumes)
{
    cluster_boot(6);
    struct process job =
        cluster_start(FTRUN "-n 4 --host n[1-6]:2 --durable-interval 20steps " ENDLESS);
    await_condition(count_events("flush") >= 2);
    kill_at_once(&job, "12");
    process_await(&job, "fetched step");
    await_condition(strstr(read_text(scratch_path("events")), "\"rung\":\"durable\""));
    halt(&job, true);
    assert_contains(job.err, format_text("halted at step %d\n", last_step("flush")));
    resume_on("n[5-6]:2", last_step("flush"));
}

static void scavenge_under(const char *scheme, const char *lost, const char *rebuilt)
{
    cluster_boot(4);
    struct process job = cluster_start(
        FTRUN "-n 4 --host n[1-4] --scheme %s --durable-interval 1d " ENDLESS, scheme);
    await_condition(count_events("flush") == 1 &&
                    last_step("checkpoint") > last_step("flush") + 10);
    int committed = last_step("checkpoint");
    kill_at_once(&job, lost);
    process_wait(&job);
    assert_status(job, 69);
    assert_contains(job.err, rebuilt);
    cr_assert_geq(last_step("flush"), committed);
    cr_assert_str_eq(process_run("find durable -name 'parity*'").out, "");

    remove_tree(scratch_path("state"));
    cluster_do("boot n1");
    resume_on("n1:4", last_step("flush"));
}

Test(durable_hosts, two_lost_nodes_are_rebuilt_from_parity)
{
    scavenge_under("rdp", "13", "rebuilt ranks 0,2\n");
}

Test(durable_hosts, a_lost_node_is_rebuilt_from_its_partner)
{
    scavenge_under("partner", "1", "rebuilt rank 0\n");
}

Test(durable_hosts, a_full_file_system_stops_nothing)
{
    cluster_boot(1);
    struct process mount =
        cluster_run("sh -c 'mkdir /var/tmp/d && mount -t tmpfs -o size=4m none /var/tmp/d && "
                    "head -c 3900k /dev/zero >/var/tmp/d/filler'");
    assert_status(mount, 0);
    struct process job =
        cluster_start(FTRUN "-n 4 --durable /var/tmp/d --durable-interval 5steps " ENDLESS);
    process_await(&job, "No space left");
    await_condition(count_events("flush.failed") >= 3);
    cr_assert_eq(count_events("flush"), 0);
    cluster_run("rm /var/tmp/d/filler");
    process_await(&job, "saved step");
    halt(&job, true);
    cr_assert_null(strstr(strstr(job.err, "No space left") + 1, "No space left"), "%s", job.err);
}

Test(durable_hosts, a_directory_that_is_not_shared_is_named)
{
    cluster_boot(2);
    struct process job = cluster_start(FTRUN "-n 2 --host n1,n2 --durable /var/tmp/d " ENDLESS);
    process_await(&job, "is it on a file system that all hosts share?");
    halt(&job, true);
    assert_contains(job.err, "holds nothing");
}
