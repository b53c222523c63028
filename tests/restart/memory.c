#include "tests/restart/jobs.h"

#define IN_MEMORY "unlinked --directory {memory} --find --style ranks "

Test(memory, a_lost_node_and_dead_helpers_cost_nothing_and_a_new_allocation_resumes)
{
    cluster_boot(3);
    const char *command = FTRUN "--job sim --durable durable -n 2 --halt-command 'touch "
                                "{memory}/STOP' --restart-files 'ckpt*' --resume-anyway";
    struct process job = cluster_start("%s --host n1,n2,n3 " IN_MEMORY "--sets 1000", command);
    await_set(2);
    cluster_run("nscluster ssh n2 kill -9 %d", atoi(cluster_pids("n2", "ftckpt-files")));
    await_set(5);
    cr_assert_null(strstr(read_text(job.err_path), "relaunching"));
    cluster_do("kill n1");
    process_await(&job, "recovered by relaunch");
    cluster_signal(&job, SIGUSR1);
    process_wait(&job);
    assert_status(job, 75);
    assert_contains(job.err, "rebuilt the files");
    cr_assert_null(strstr(job.out, "TORN"), "%s", job.out);
    cr_assert_null(strstr(strstr(job.out, "starting at 0") + 1, "starting at 0"), "%s", job.out);
    int last = last_set();

    cluster_do("boot n1");
    remove_tree(scratch_path("state"));
    job = cluster_run("%s --host n1:2 " IN_MEMORY "--sets %d", command, last + 1);
    assert_resumed(job, last, last + 1);
    cr_assert(!exists("durable/sim"));
    await_condition(cluster_is_idle());
}

Test(memory, a_torn_set_is_replaced_and_a_refused_one_gives_way)
{
    struct process job = process_run(LOCAL IN_MEMORY "--sets 4 --fault tear:4 --refuse 3");
    assert_resumed(job, 2, 4);
    cr_assert(!exists("ckpt.0"));
}

Test(memory, the_job_moves_off_a_drained_node_and_shrinks_when_another_dies)
{
    cluster_boot(3);
    struct process job =
        cluster_start(FTRUN "--job sim -n 2 --min-ranks 1 --host n1,n2,n3 --halt-signal USR2 "
                            "unlinked --directory {memory} --find --sets 1000");
    await_set(1);
    struct process drain = cluster_run("ftctl drain n1");
    assert_status(drain, 0);
    process_await(&job, "recovered by relaunch");
    cr_assert_null(strstr(read_text(job.err_path), "rebuilt"), "%s", read_text(job.err_path));
    cluster_do("kill n3");
    process_await(&job, "goes on with 1");
    await_condition(
        strstr(strstr(read_text(job.err_path), "goes on with 1"), "recovered by relaunch"));
    cluster_signal(&job, SIGUSR1);
    process_wait(&job);
    assert_status(job, 75);
    cr_assert(!strstr(job.err, "beginning") && !strstr(job.out, "TORN"), "%s%s", job.out, job.err);
}

Test(memory, the_copies_of_a_first_set_on_other_hosts_are_no_further_part_of_it)
{
    cluster_boot(3);
    struct process job = cluster_run(FTRUN "-n 2 --host n1,n2,n3 unlinked --directory {memory} "
                                           "--find --sets 5 --fault kill:1");
    assert_resumed(job, 1, 5);
    cr_assert_null(strstr(job.err, "beginning"), "%s", job.err);
}
