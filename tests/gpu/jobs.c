/* Jobs with regions on a GPU: the stand-in, or with FTCKPT_TEST_GPU=1 this machine's own. */
#include "tests/scenarios/library/jobs.h"

#include <glib.h>

#define LOSS "--inject lose:rank=1,step=25 "

static bool is_real(void)
{
    return getenv("FTCKPT_TEST_GPU") != NULL;
}

static const char *with_driver(const char *vendor)
{
    const char *path = getenv("LD_LIBRARY_PATH");
    return is_real() ? "env"
                     : format_text("env LD_LIBRARY_PATH=" BUILD_DIR "/tests/gpu/%s/.libs:%s",
                                   vendor, path ? path : "");
}

static struct process run(const char *vendor, const char *options, const char *arguments)
{
    remove_tree(scratch_path("gpu-log"));
    struct process job =
        process_run(FTRUN "%s %s on_gpu %s", options, with_driver(vendor), arguments);
    assert_status(job, 0);
    return job;
}

/* Only the stand-in keeps a log. */
static void assert_copies(const char *how, bool any)
{
    g_autofree char *log = NULL;
    if (is_real())
        return;
    cr_assert(g_file_get_contents(scratch_path("gpu-log"), &log, NULL, NULL));
    cr_assert_eq(count_of(log, how) > 0, any, "%s", log);
}

Test(gpu, device_and_managed_regions_come_back_after_a_loss)
{
    assert_contains(run("cuda", "-n 3 " LOSS, "").out, "resumed at step 20");
    assert_contains(run("cuda", "-n 2 --lean " LOSS, "").out, "resumed at step 20");
}

Test(gpu, so_do_regions_that_may_move)
{
    assert_contains(run("cuda", "-n 2 " LOSS, "--kin").out, "resumed at step 20");
}

Test(gpu, hip_serves_as_well)
{
    if (is_real())
        cr_skip_test("the test program has a kernel for CUDA only");
    assert_contains(run("hip", "-n 2 " LOSS, "").out, "resumed at step 20");
}

Test(gpu, regions_go_straight_into_the_pinned_store)
{
    cr_assert_null(strstr(run("cuda", "-n 1", "").err, "not stored"));
    assert_copies("to pinned", true);
    assert_copies("to pageable", false);
}

/* The step after a checkpoint overwrites the state while that is still being stored. */
Test(gpu, async_takes_a_snapshot_on_the_device_only_if_there_is_room)
{
    assert_contains(run("cuda", "-n 2 --async " LOSS, "").out, "resumed at step");
    assert_copies("on the device", true);
    assert_contains(run("cuda", "-n 1 --async --inject kill:rank=0,step=25", "--crowded").out,
                    "resumed at step");
    assert_copies("on the device", false);
}

Test(gpu, a_sticky_error_is_a_dead_rank_and_spoils_no_checkpoint)
{
    struct process job = run("cuda", HAS_ULFM ? "-n 2 --spares 1" : "-n 2", "--fault 30");
    assert_contains(job.err, "its GPU has failed");
    assert_contains(job.out, "resumed at step 20");
}

Test(gpu, what_cannot_work_says_so)
{
    struct process job = run("cuda", "-n 2 --incremental --inject lose:rank=1,step=35", "");
    assert_contains(job.err, "--incremental cannot compare");
    assert_contains(job.out, "resumed at step 30");
    assert_contains(run("cuda", "-n 1", "--too-long").err, "a region on a GPU cannot be copied");
}

Test(gpu, no_driver_is_loaded_into_a_program_that_has_none)
{
    if (is_real())
        cr_skip_test("an MPI may load a real driver itself");
    struct process job =
        process_run(FTRUN "-n 1 %s LD_DEBUG=files workload --steps 15", with_driver("cuda"));
    assert_result(job, 1, 15);
    assert_contains(job.err, "libftckpt.so");
    for (const char *line = job.err; (line = strstr(line, "file=libcuda.so")); line++)
        cr_assert_null(g_strstr_len(line, (gssize)strcspn(line, "\n"), "libftckpt"));
}
