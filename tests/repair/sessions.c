/* Programs that call ftckpt_init or ftckpt_run once for each of several problems. */
#include "tests/ftrun/jobs.h"

static struct process assert_right(struct process job)
{
    assert_status(job, 0);
    assert_contains(job.out, "right\n");
    return job;
}

Test(sessions, each_begins_afresh)
{
    for (int init = 0; init < 2; init++) {
        struct process job =
            assert_right(process_run(FTRUN "-n 3 ring --sessions 3 %s", init ? "--init" : ""));
        cr_assert_eq(count_occurrences(job.out, "from step 0\n"), 3, "%s", job.out);
        assert_nothing_left();
    }
}

Test(sessions, after_a_fault_in_any_each_resumes_its_own_checkpoint)
{
    struct process job = assert_right(process_run(
        FTRUN "-n 4 --max-restarts 1 ring --init --sessions 3 --die 0.7 --die 1.12 --die 2.7"));
    assert_contains(job.out, "session 0 from step 5\n");
    assert_contains(job.out, "session 0 from step 15\nsession 1 from step 10\n");
    assert_contains(job.out,
                    "session 0 from step 15\nsession 1 from step 15\nsession 2 from step 5\n");
    assert_nothing_left();
}

Test(sessions, a_fault_before_the_first_checkpoint_of_one_or_in_a_replay)
{
    struct process job = assert_right(
        process_run(FTRUN "-n 4 ring --init --sessions 2 --die 1.2 --die 1.12 --die 1.17"));
    assert_contains(job.out, "session 0 from step 15\nsession 1 from step 0\n");
    assert_contains(job.out, "session 1 from step 15\n");
}

Test(sessions, an_earlier_one_is_rebuilt_or_else_runs_from_its_start)
{
    const char *command = FTRUN "--job j -n 4 ring --init --sessions 2 --stop 1.12";
    for (int lost = 0; lost < 2; lost++) {
        process_run("rm -f stopped");
        struct process job = process_run("%s", command);
        assert_status(job, 3);
        process_run("sh -c 'rm -r %s'", lost ? "store/j/rank-*/session-0" : "store/j/rank-1");
        job = assert_right(process_run("%s", command));
        assert_contains(job.out, format_text("session 0 from step %d\nsession 1 from step 10\n",
                                             lost ? 0 : 15));
        cr_assert_eq(strstr(job.err, "runs again from its start") != NULL, lost, "%s", job.err);
    }
}

Test(sessions, a_later_one_resumes_from_the_durable_copy)
{
    const char *command = FTRUN "--job j --durable disk -n 3 ring --sessions 2 --stop 1.12";
    struct process job = process_run("%s", command);
    assert_status(job, 3);
    process_run("rm -r store state");
    assert_contains(assert_right(process_run("%s", command)).out, "session 1 from step 10\n");
}

Test(sessions, under_plain_mpirun_too)
{
    const char *command = PLAIN_MPIRUN " -n 3 ring --init --sessions 2 --stop 1.12";
    struct process job = process_run("%s", command);
    assert_status(job, 3);
    assert_contains(assert_right(process_run("%s", command)).out, "session 1 from step 10\n");
    cr_assert_str_empty(process_run("find store -mindepth 1").out);
}

Test(sessions, a_spare_never_stands_in_for_a_rank_whose_earlier_results_it_lacks)
{
    skip_without_ulfm();
    struct process job =
        assert_right(process_run(FTRUN "-n 4 --spares 2 ring --sessions 2 --die 0.12 --die 1.12"));
    cr_assert_str_eq(event_field("recovery", 0, "rung"), "in-job", "%s", job.err);
    cr_assert_eq(count_occurrences(job.err, "earlier ftckpt_run"), 2, "%s", job.err);
}
