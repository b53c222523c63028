/* How the servers of a large job start. */
#include "tests/pmix/jobs.h"

enum {
    HOSTS = 40,
    OWN_AGENTS = 32
};

/* The hosts are all the head, and the agent notes who has called it for a server. */
static struct process start_on_many_hosts(const char *check, const char *variables)
{
    skip_without_pmix();
    cluster_boot(0);
    scratch_write("agent",
                  format_text("host=$1; shift; caller=$(cat /proc/$PPID/comm)\n"
                              "case $1 in *ftckpt-pmix*)\n"
                              "    echo \"$host $caller $PPID\" >>calls; %s\n"
                              "esac\n"
                              "mkdir -p /var/tmp/$host; export FTCKPT_RUN_DIR=/var/tmp/$host\n"
                              "exec sh -c \"exec $*\"\n",
                              check));
    return cluster_start("env -u OMPI_MCA_plm_rsh_no_tree_spawn -u PRTE_MCA_plm_ssh_no_tree_spawn "
                         "%s PRTE_MCA_plm_ssh_agent='sh agent' " PMIX "--host n[1-%d] echo here",
                         variables, HOSTS);
}

static void assert_starts(struct process job, int by_ftrun, int by_servers)
{
    process_wait(&job);
    assert_status(job, 0);
    cr_assert_eq(count_occurrences(job.out, "here\n"), HOSTS, "%s%s", job.out, job.err);
    const char *calls = read_text(scratch_path("calls"));
    cr_assert_eq(count_occurrences(calls, " ftrun "), by_ftrun, "%s", calls);
    cr_assert_eq(count_occurrences(calls, " ftckpt-pmix "), by_servers, "%s", calls);
    await_condition(cluster_is_idle());
}

Test(servers, those_of_a_large_job_start_each_other)
{
    assert_starts(start_on_many_hosts("", ""), OWN_AGENTS, HOSTS - OWN_AGENTS);
}

#define BETWEEN_NODES "[ $caller = ftrun ] || "

Test(servers, ftrun_starts_all_where_the_site_says_so)
{
    assert_starts(start_on_many_hosts("", "PRTE_MCA_plm_ssh_no_tree_spawn=1"), HOSTS, 0);
}

Test(servers, ftrun_steps_in_where_a_login_is_refused)
{
    assert_starts(start_on_many_hosts(BETWEEN_NODES "exit 255", ""), HOSTS, HOSTS - OWN_AGENTS);
}

Test(servers, a_login_that_hangs_is_ended)
{
    assert_starts(
        start_on_many_hosts(BETWEEN_NODES "exec tail -f /dev/null", "FTCKPT_LAUNCH_TIMEOUT=10s"),
        HOSTS, HOSTS - OWN_AGENTS);
}

Test(servers, the_loss_of_one_that_starts_others_holds_nothing_up)
{
    struct process job =
        start_on_many_hosts("[ $host != n40 ] || " BETWEEN_NODES "{ kill -9 $PPID; exit 255; }",
                            "FTCKPT_LAUNCH_TIMEOUT=1h");
    process_wait(&job);
    assert_status(job, 0);
    cr_assert_eq(count_occurrences(job.out, "here\n"), HOSTS, "%s%s", job.out, job.err);
    assert_contains(read_text(scratch_path("calls")), "n40 ftrun ");
    await_condition(cluster_is_idle());
}
