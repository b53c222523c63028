/* Each example loses a rank and its store, and must reach the result of a run without faults. */
#include "tests/api/job.h"

#include <stdlib.h>

Test(examples, cg_in_job)
{
    job_check_recovery(IN_JOB, "cg --size 24");
}

Test(examples, cg_by_relaunch)
{
    job_check_recovery(BY_RELAUNCH, "cg --size 24");
}

Test(examples, heat)
{
    job_check_recovery(BY_RELAUNCH, "heat 60");
}

Test(examples, pointers)
{
    job_check_recovery(BY_RELAUNCH, "pointers");
}

Test(examples, stream)
{
    job_check_recovery(IN_JOB, "stream");
}

Test(examples, files_onto_a_spare)
{
    job_check_recovery(IN_JOB, "files");
}

Test(examples, files_by_relaunch)
{
    job_check_recovery(BY_RELAUNCH, "files");
}

Test(examples, unchanged_main_in_job)
{
    job_check_recovery(IN_JOB, "unchanged");
}

Test(examples, unchanged_main_by_relaunch)
{
    job_check_recovery(BY_RELAUNCH, "unchanged");
}

Test(examples, openmp_with_its_time_series)
{
    setenv("OMP_NUM_THREADS", "2", 1);
    setenv("OMP_WAIT_POLICY", "passive", 1);
    struct process faulty = job_with_loss(HAS_ULFM ? IN_JOB : BY_RELAUNCH, "openmp 40");
    const char *series = read_text(scratch_path("probe.txt"));
    struct process clean = job_run("-n 4 openmp 40");
    assert_contains(series, "\n39 ");
    cr_assert_str_eq(series, read_text(scratch_path("probe.txt")));
    cr_assert_str_eq(job_result(&faulty), job_result(&clean));
}

Test(examples, containers)
{
    job_check_recovery(IN_JOB, "containers");
}

Test(examples, wave)
{
#ifndef HAVE_FORTRAN
    cr_skip_test("the Fortran module is not built");
#endif
    job_check_recovery(BY_RELAUNCH, "wave");
}

#ifndef HAVE_ULFM
Test(examples, spares_without_ulfm_are_refused)
{
    struct process job = job_run("-n 2 --spares 1 cg --size 4");
    assert_status(job, 64);
    assert_contains(job.err, "ULFM");
}
#endif

Test(examples, demo)
{
    struct process demo =
        process_run("env BUILD=" BUILD_DIR " FTCKPT_STORE=%s " SOURCE_DIR "/scripts/demo",
                    scratch_path("store"));
    assert_status(demo, 0);
    assert_contains(demo.out, "resuming at iteration 40");
    assert_contains(demo.out, "identical, bit for bit");
}
