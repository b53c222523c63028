#include "tests/api/job.h"
#include "tests/support/cluster.h"

#include <signal.h>

#define STATES BUILD_DIR "/tests/api/states"
#define OBJECTS BUILD_DIR "/tests/api/objects"
#define ITEMS BUILD_DIR "/tests/api/items"

#ifdef HAVE_ULFM
#define QUICKEST IN_JOB
#define SPARES "1"
#else
#define QUICKEST BY_RELAUNCH
#define SPARES "0"
#endif

/* The loss comes at step 25, so the checkpoints to choose from are those of steps 20 and 10. */
static const char *expect_restore(const char *arguments, int step)
{
    struct process job = job_with_loss(QUICKEST, format_text(STATES " %s", arguments));
    assert_contains(job.out, format_text("restored %d\n", step));
    return job.err;
}

Test(pointers, follow_reallocation_swaps_and_a_shared_length)
{
    expect_restore("pointers", 20);
}

Test(pointers, a_negative_length_keeps_the_previous_checkpoint)
{
    assert_contains(expect_restore("pointers negative", 10), "negative");
}

Test(stream, carries_many_small_writes)
{
    expect_restore("stream", 20);
}

Test(stream, a_failed_save_keeps_the_previous_checkpoint)
{
    assert_contains(expect_restore("stream bad-save", 10), "\"values\"");
}

Test(stream, reading_too_little_goes_older)
{
    assert_contains(expect_restore("stream short-load", 10), "unread");
}

Test(stream, reading_too_much_goes_older)
{
    assert_contains(expect_restore("stream long-load", 10), "past the end");
}

Test(reject, one_rank_sends_all_to_the_older_checkpoint)
{
    expect_restore("stream reject", 10);
}

Test(files, none_many_large_and_nested)
{
    expect_restore("files", 20);
}

Test(files, every_rank_reads_what_rank_0_alone_wrote)
{
    expect_restore("files shared", 20);
}

Test(files, are_shared_across_hosts)
{
    cluster_boot(4);
    struct process job = cluster_run("ftrun --host 'n[1-4]:2' -n 7 --interval 10steps --inject "
                                     "lose:rank=0,step=25 " STATES " files shared");
    assert_status(job, 0);
    assert_contains(job.out, "restored 20");
}

Test(files, invalid_on_writing)
{
    expect_restore("files bad-write", 10);
}

Test(files, invalid_on_reading)
{
    expect_restore("files bad-read", 10);
}

Test(files, a_name_outside_the_directory_is_refused)
{
    assert_contains(expect_restore("files bad-name", 10), "a/../../b");
}

Test(files, a_link_is_refused)
{
    assert_contains(expect_restore("files link", 10), "regular file");
}

Test(files, a_checkpoint_without_them_is_not_committed)
{
    assert_contains(expect_restore("files wrong-step", 10), "ftckpt_due");
}

Test(files, with_none_readable_the_job_does_not_start_again)
{
    struct process job =
        job_run("-n 4 --interval 10steps --inject lose:rank=1,step=25 " STATES " files unreadable");
    assert_status(job, 69);
    cr_assert_null(strstr(job.out, "finished"));
}

static void halt(const char *arguments)
{
    struct process job = job_start("%s", arguments);
    process_await(&job, "running");
    kill(job.pid, SIGUSR1);
    process_wait(&job);
    assert_status(job, 75);
    cr_assert_null(strstr(job.out, "finished"));
}

Test(files, are_written_at_a_halt_and_read_on_resuming)
{
    const char *arguments = "-n 4 --job halted --interval 1h " STATES " files until-halted";
    halt(arguments);
    struct process job = job_run("%s", arguments);
    assert_status(job, 0);
    assert_contains(job.out, "restored");
}

Test(main, exit_after_a_halt_leaves_a_resumable_job)
{
    halt("-n 2 --spares " SPARES " " OBJECTS " 0 until-halted");
}

Test(api, misuse_is_refused)
{
    struct process job = job_run("-n 2 " STATES " misuse");
    assert_contains(job.out, "refused");
    assert_status(job, 64);
}

Test(cxx, containers_return_and_destructors_run)
{
    assert_contains(job_with_loss(IN_JOB, OBJECTS " 0").out, "entry 2 at step 20 with 1 guard");
}

Test(cxx, containers_return_by_relaunch)
{
    assert_contains(job_with_loss(BY_RELAUNCH, OBJECTS " 0").out, "entry 1 at step 20");
}

Test(main, exit_after_finalize_releases_the_spares_and_keeps_its_status)
{
    job_require(IN_JOB);
    struct process job = job_run("-n 2 --spares 1 " OBJECTS " 7");
    assert_status(job, 7);
}

Test(main, one_rank_returning_a_failure_ends_the_job)
{
    struct process job = job_run("-n 2 --spares %d " OBJECTS " 9 one-quits", QUICKEST == IN_JOB);
    assert_status(job, 9);
}

static void require_fortran(void)
{
#ifndef HAVE_FORTRAN
    cr_skip_test("the Fortran module is not built");
#endif
}

Test(fortran, any_type_and_rank_and_a_file)
{
    require_fortran();
    assert_contains(job_with_loss(QUICKEST, ITEMS).out, "restored 20");
}

Test(fortran, a_strided_array_is_refused_and_not_passed_over)
{
    require_fortran();
    struct process job = job_run("-n 2 --interval 10steps " ITEMS " strided");
    assert_status(job, 0);
    assert_contains(job.err, "\"component\" is not contiguous");
    assert_contains(job.err, "step 10 was not stored");
}
