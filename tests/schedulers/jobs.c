/* Jobs on separate hosts, under stand-ins for the schedulers that are not packaged. */
#include "tests/ftrun/jobs.h"
#include "tests/schedulers/mock.h"
#include "tests/support/cluster.h"

#include <glib.h>
#include <sysexits.h>
#include <unistd.h>

#define RUN "ftrun --events events --interval 5steps "

/* As a batch script runs, with the default history. Only the head can reach the other hosts. */
static struct process start_batch(const char *variables, const char *command)
{
    return cluster_start(NO_AGENT "-u FTCKPT_HISTORY %s %s", variables, command);
}

static void boot(int hosts)
{
    mock("ssh", "exec nscluster ssh \"$@\"");
    cluster_boot(hosts);
}

static int count_daemons_through(const char *program)
{
    g_auto(GStrv) calls = g_strsplit(mock_calls(), "\n", -1);
    int count = 0;
    for (char **call = calls; *call; call++)
        count += g_str_has_prefix(*call, program) && strstr(*call, "ftckptd");
    return count;
}

#define PBS "PBS_ENVIRONMENT=PBS_BATCH PBS_JOBID=1.s PBS_NODEFILE=$PWD/nodes"

Test(mocked, a_pbs_job_starts_its_daemons_by_pbs_and_knows_what_another_host_recorded)
{
    boot(2);
    mock("pbs_tmrsh", "exec nscluster ssh \"$1\" \"$4\" </dev/null");
    scratch_write("nodes", "head\nn1\nn2\n");
    assert_status(cluster_run("nscluster ssh n2 env -u FTCKPT_HISTORY ftctl drain n1"), 0);
    struct process job = start_batch(PBS " HYDRA_LAUNCHER=ssh", RUN "-n 2 " GATED);
    assert_same_result(&job, 2);
    cr_assert_str_eq(event_field("launch", 0, "hosts"), "head,n2");
    cr_assert_eq(count_daemons_through("pbs_tmrsh"), 2);
    cr_assert(!strstr(mock_calls(), "secret") &&
              !strstr(process_run("ls state/ftckpt").out, "input"));
}

Test(mocked, a_job_is_steered_from_a_login_node_and_its_history_is_seen_there)
{
    boot(1);
    scratch_write("nodes", "n1\nn1\n");
    struct process job = start_batch("nscluster ssh n1 env " PBS, RUN "--job first " GATED);
    await_gate(&job, 10, 1);
    assert_contains(cluster_run("ftctl status").out, "first");
    assert_status(cluster_run("env PBS_JOBID=2.s PBS_NODEFILE=nodes ftctl halt"), EX_UNAVAILABLE);
    assert_status(cluster_run("ftctl inject hw.fan.slow"), 0);
    await_condition(strstr(cluster_run("env -u FTCKPT_HISTORY ftctl faults").out, "hw.fan.slow"));
    struct process halt = cluster_start("ftctl halt first");
    process_await(&job, "halting");
    open_gate(10);
    open_gate(20);
    process_wait(&halt);
    assert_status(halt, 0);
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
    cr_assert_str_empty(process_run("ls state/ftckpt/running").out);
}

Test(mocked, an_lsf_job_halts_in_time_though_bjobs_fails_at_first)
{
    boot(1);
    mock("blaunch", "exec nscluster ssh \"$@\"");
    mock("bjobs", "cat left");
    mock("brequeue", "");
    struct process job =
        start_batch("LSB_JOBID=7 LSB_JOBINDEX=2 LSB_MCPU_HOSTS='head 1 n1 1' HYDRA_LAUNCHER=ssh",
                    RUN "--halt-before 10m --requeue --durable copies " GATED);
    await_gate(&job, 10, 1);
    process_await(&job, "does not know the time limit yet");
    cr_assert_eq(count_daemons_through("blaunch"), 1);
    scratch_write("left", "0:09 L\n");
    process_await(&job, "the allocation is about to end");
    open_gate(10);
    open_gate(20);
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
    assert_contains(mock_calls(), "brequeue 7[2]\n");
    assert_contains(job.err, "to resume job lsf-7_2_ ");
}

Test(mocked, a_program_with_restart_files_saves_before_the_limit_and_goes_on_in_the_next_job)
{
    static const char *const command =
        "ftrun --events events --job sim --halt-before 10m --restart-files 'ckpt*' --halt-signal "
        "USR2 --resume-anyway unlinked --find --style ranks --sets";
    boot(2);
    mock("blaunch", "exec nscluster ssh \"$@\"");
    mock("bjobs", "cat left");
    struct process job = start_batch("LSB_JOBID=7 LSB_MCPU_HOSTS='head 1 n1 1' HYDRA_LAUNCHER=ssh",
                                     format_text("%s 1000", command));
    await_condition(strstr(read_text(scratch_path("events")), "\"set\":2,"));
    scratch_write("left", "0:09 L\n");
    process_wait(&job);
    assert_status(job, EX_TEMPFAIL);
    assert_contains(job.err, "the allocation is about to end");
    int last = atoi(strrchr(process_run("grep -o '\"set\":[0-9]*' events").out, ':') + 1);

    scratch_write("left", "9:00 L\n");
    job = start_batch("LSB_JOBID=8 LSB_MCPU_HOSTS='head 1 n2 1' HYDRA_LAUNCHER=ssh",
                      format_text("%s %d", command, last + 2));
    process_wait(&job);
    assert_status(job, 0);
    assert_contains(job.out, format_text("starting at %d\n", last));
}

Test(mocked, under_flux_mpirun_and_the_daemons_need_no_ssh)
{
    boot(1);
    mock(
        "flux",
        format_text(
            "case $* in\n*security.owner) id -u ;;\n*jobid) echo f2x ;;\n*hostlist) echo head,n1 "
            ";;\n"
            "*resource.R) echo "
            "'{\"execution\":{\"R_lite\":[{\"rank\":\"0-1\",\"children\":{\"core\":\"0\"}}]}}' ;;\n"
            "exec*) exec nscluster ssh n$3 \"$6\" ;;\nesac"));
    struct process job =
        start_batch("FLUX_URI=local:///none", RUN "--inject lose:rank=1,step=7 " GATED);
    assert_same_result(&job, 2);
    cr_assert_str_eq(event_field("launch", 1, "hosts"), "head,n1");
    cr_assert_eq(count_daemons_through("flux"), 1);
    cr_assert(!strstr(mock_calls(), "\nssh "), "%s", mock_calls());
}

Test(mocked, what_a_scheduler_cannot_do_is_refused_at_the_start)
{
    mock("flux", "id -u");
    struct process job = process_run("env FLUX_URI=local:///none " FTRUN "-n 1 --requeue true");
    assert_status(job, EX_USAGE);
    assert_contains(job.err, "Flux cannot requeue");
    job = process_run("env LSB_JOBID=1 LSB_HOSTS=localhost " FTRUN "--requeue --fresh true");
    assert_status(job, EX_USAGE);
    assert_contains(job.err, "would start anew in every allocation");
}

Test(mocked, the_entry_of_a_job_that_is_gone_is_removed_and_that_of_an_unreachable_one_is_not)
{
    scratch_write("state/ftckpt/running/n9-1.json",
                  "{\"format\":1,\"job\":\"j\",\"allocation\":\"1.s\",\"host\":\"n9\",\"socket\":"
                  "\"absent\",\"ftctl\":\"ftctl\"}");
    mock("ssh", "exit 255");
    assert_contains(process_run(NO_AGENT "ftctl status").err, "job j on n9 cannot be reached");
    cr_assert_str_not_empty(process_run("ls state/ftckpt/running").out);
    mock("ssh", "shift 4; exec sh -c \"$*\"");
    cr_assert_str_empty(process_run(NO_AGENT "ftctl status").err);
    cr_assert_str_empty(process_run("ls state/ftckpt/running").out);
}
