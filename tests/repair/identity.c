/* A checkpoint resumes only the computation that wrote it. */
#include "tests/ftrun/jobs.h"
#include "tests/support/cluster.h"

#include <sysexits.h>

/* It stops with status 3 at step 12, once in each directory. */
#define RING "ring --init --stop 0.12"
#define RECORD "state/ftckpt/jobs/j.json"

static struct process run_in(const char *directory, const char *command)
{
    process_run("mkdir -p %s", directory);
    return process_run("env -C %s ftrun --store $PWD/store --job j --interval 5steps %s", directory,
                       command);
}

static void leave_unfinished(const char *directory, const char *command)
{
    struct process job = run_in(directory, command);
    assert_status(job, 3);
    cr_assert_null(strstr(job.err, "--fresh"), "%s", job.err);
}

static struct process assert_refused(const char *directory, const char *command, const char *why)
{
    const char *record = read_text(scratch_path(RECORD));
    struct process job = run_in(directory, command);
    assert_status(job, EX_USAGE);
    assert_contains(job.err, why);
    cr_assert_null(strstr(job.err, "--fresh"), "%s", job.err);
    cr_assert_str_eq(read_text(scratch_path(RECORD)), record);
    return job;
}

static struct process assert_resumes(const char *directory, const char *command)
{
    scratch_write(format_text("%s/stopped", directory), "");
    struct process job = run_in(directory, command);
    assert_status(job, 0);
    assert_contains(job.out, "session 0 from step 10\nright");
    return job;
}

Test(identity, another_directory_is_refused_with_both_names)
{
    leave_unfinished("one", "-n 3 " RING);
    assert_contains(assert_refused("two", "-n 3 " RING, "/one, not in ").err, "/two;");
    assert_refused("one", "-n 3 --wdir $PWD/two " RING, "/one, not in ");
    assert_resumes("two", "-n 3 --resume-anyway " RING);
}

Test(identity, the_stored_files_know_it_without_a_record)
{
    leave_unfinished("one", "-n 3 " RING);
    remove(scratch_path(RECORD));
    assert_refused("two", "-n 3 " RING, "/one\", not \"");
    assert_refused("one", "-n 3 workload", "/ring\", not \"");
    assert_refused("one", "-n 3 " RING " --sessions 1", "with the arguments");
    assert_resumes("one", "-n 3 " RING);
}

Test(identity, a_new_scratch_directory_needs_the_same_durable_and_equal_files)
{
    const char *command = "-n 3 --durable $PWD/disk " RING " mesh=in.dat log";
    scratch_write("one/in.dat", "coarse");
    leave_unfinished("one", command);
    scratch_write("two/in.dat", "finest");
    assert_refused("two", command, "where in.dat differs");
    scratch_write("two/in.dat", "coarse");
    scratch_write("two/log", "what the first allocation wrote");
    assert_refused("two", "-n 3 --durable $PWD/other " RING " mesh=in.dat log", "/one, not in ");
    process_run("rm -r one store state");
    assert_resumes("two", command);
}

Test(identity, a_changed_input_in_the_same_directory_gets_a_warning)
{
    scratch_write("one/in.dat", "coarse");
    leave_unfinished("one", "-n 3 " RING " in.dat");
    scratch_write("one/in.dat", "finest");
    assert_contains(assert_resumes("one", "-n 3 " RING " in.dat").err, "in.dat has changed");
}

Test(identity, a_run_that_is_refused_late_leaves_the_record_alone)
{
    leave_unfinished("one", "-n 3 " RING);
    assert_refused("one", "-n 4 --resume-anyway " RING, "run it with -n 3");
    assert_refused("one", "-n 3 --resume-anyway workload", "is not in the checkpoint");
    assert_resumes("one", "-n 3 " RING);
}

Test(identity, what_a_finished_job_left_on_other_nodes_is_never_resumed)
{
    cluster_boot(4);
    const char *job = "ftrun --job j --interval 5steps -n 2";
    static const struct {
        const char *options;
        int status;
    } runs[] = {{"--host n1,n2", 3}, {"--host n3,n4 --fresh", 0}, {"--host n1,n2", 0}};
    for (size_t i = 0; i < sizeof runs / sizeof *runs; i++) {
        struct process run = cluster_start("%s %s " RING, job, runs[i].options);
        process_wait(&run);
        assert_status(run, runs[i].status);
        assert_contains(run.out, "session 0 from step 0\n");
    }
}

Test(identity, under_plain_mpirun_another_program_is_refused_and_other_arguments_are_not)
{
    struct process job = process_run(PLAIN_MPIRUN " -n 3 " RING);
    assert_status(job, 3);
    job = process_run(PLAIN_MPIRUN " -n 3 workload");
    cr_assert_neq(job.status, 0);
    assert_contains(job.err, "FTCKPT_RESUME_ANYWAY=1");
    job = process_run(PLAIN_MPIRUN " -n 3 ring --init");
    assert_contains(job.err, "with the arguments \"--init --stop 0.12\", not \"--init\"");
    assert_contains(job.out, "session 0 from step 10\nright");
}

Test(settings, one_that_differs_between_ranks_is_named_and_hangs_nothing)
{
    static const char *const variables[] = {"FTCKPT_ASYNC=1", "FTCKPT_SPARES=1", "FTCKPT_FRESH=1"};
    for (size_t i = 0; i < sizeof variables / sizeof *variables; i++) {
        struct process job =
            process_run(PLAIN_MPIRUN " -n 1 env %s ring : -n 2 ring", variables[i]);
        cr_assert_neq(job.status, 0);
        assert_contains(job.err, i == 1 ? "--spares needs" : "different FTCKPT_* settings");
    }
}
