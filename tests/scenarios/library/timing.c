/* Faults at awkward moments. Those at each crash point are in ../chaos/points.c. */
#include "tests/scenarios/library/jobs.h"
#include "tests/support/cluster.h"

#include <glib.h>
#include <unistd.h>

Test(timing, a_fault_before_the_first_checkpoint_gives_a_clean_start)
{
    skip_without_ulfm();
    struct process job = process_run(FTRUN "-n 4 --spares 1 --inject lose:rank=0,step=3 "
                                           "--inject kill:rank=1,step=6 workload");
    assert_result(job, 4, 40);
    cr_assert_eq(count_of(job.out, "fresh start"), 3);
}

Test(timing, ten_faults_outlast_the_spares_with_ranks_waiting_on_derived_communicators)
{
    skip_without_ulfm();
    g_autoptr(GString) faults = g_string_new("");
    for (int i = 0; i < 10; i++)
        g_string_append_printf(faults, " --inject %s:rank=%d,step=%d", i % 2 ? "kill" : "lose",
                               i * 4 % 6, 15 + 10 * i);
    struct process job = process_run(
        FTRUN "-n 6 --spares 4 %s workload --derived --own-handler --steps 110", faults->str);
    assert_result(job, 6, 110);
    cr_assert_eq(count_of(job.err, "recovered in"), 8, "%s", job.err);
    cr_assert_eq(count_of(job.err, "recovered by relaunch"), 2, "%s", job.err);
}

Test(timing, a_communicator_that_a_death_left_half_built_crashes_no_survivor)
{
    skip_without_ulfm();
    scratch_write("half-split", "");
    struct process job =
        process_run(FTRUN "-n 4 --spares 2 --inject lose:rank=2,step=25 workload --derived");
    assert_result(job, 4, 40);
    cr_assert_eq(count_of(job.err, "recovered in"), 2, "%s", job.err);
}

/* The spares are on n3 and n4, so no process is left beside the store of rank 0. */
Test(timing, a_store_out_of_a_repair_s_reach_is_not_taken_for_lost)
{
    skip_without_ulfm();
    cluster_boot(4);
    struct process job =
        cluster_run("ftrun --host n1,n2,n3,n4 -n 4 --spares 2 --scheme raid5 --interval 10steps "
                    "--inject kill:rank=0,step=25 --inject lose:rank=3,step=25 workload");
    assert_result(job, 4, 40);
    assert_contains(job.out, "resumed at step 20");
}

static double sent_for_last_checkpoint(const char *variables, const char *arguments)
{
    struct process job = process_run("%s workload --steps 45 --bytes 16000000 --skew 0 %s",
                                     plain_mpirun(variables, 4), arguments);
    assert_result(job, 4, 45);
    const char *line = strstr(job.err, "sent ");
    cr_assert_not_null(line);
    return g_ascii_strtod(line + strlen("sent "), NULL);
}

Test(timing, incremental_checkpoints_send_only_what_changed)
{
    double full = sent_for_last_checkpoint("", "--hot 2");
    cr_assert_lt(sent_for_last_checkpoint("FTCKPT_INCREMENTAL=1", "--hot 2"), full / 4);
}

Test(timing, incremental_checkpoints_follow_a_change_that_moves)
{
    struct process job = process_run(FTRUN "-n 4 --incremental --inject lose:rank=0,step=85 "
                                           "--inject lose:rank=2,step=85 workload --steps 90 "
                                           "--bytes 2000000 --skew 0 --hot 2 --drift 3001");
    assert_result(job, 4, 90);
    assert_contains(job.out, "resumed at step 80");
}

/* The slot of step 30 rots before step 50 takes differences from it. */
Test(timing, incremental_checkpoints_take_no_difference_from_damaged_blocks)
{
    for (int part = 0; part < PART_COUNT; part++) {
        struct process job = process_start(FTRUN "-n 4 --incremental --inject lose:rank=0,step=55 "
                                                 "--inject lose:rank=2,step=55 workload --steps 60 "
                                                 "--bytes 400000 --skew 0 --hot 9 --gates 45");
        process_await(&job, "at gate 45");
        const char *path = extent_path(1, part, 30);
        for (off_t at = 0; at < 400000; at += 4096)
            flip_byte(path, EXTENT_HEADER_BYTES + at);
        scratch_write("open-45", "");
        process_wait(&job);
        assert_result(job, 4, 60);
        assert_contains(job.out, "resumed at step 50");
        unlink(scratch_path("open-45"));
    }
}
