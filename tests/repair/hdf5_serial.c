/* The files of a real, serial HDF5 come through kills among its writes. */
#include "tests/ftrun/jobs.h"

#include <glib.h>

static struct process run(const char *program, const char *arguments)
{
    if (process_run("sh -c 'command -v %s'", program).status != 0)
        cr_skip_test("no such HDF5 was found");
    return process_run(FTRUN "-n 1 --max-restarts 9 %s %s", program, arguments);
}

static void assert_whole(const char *program, const char *arguments)
{
    struct process job = run(program, arguments);
    assert_status(job, 0);
    assert_contains(job.out, "35 of 35 datasets are right\n");
    assert_contains(job.err, "is back at its last whole state");
    cr_assert_geq(count_events("recovery"), 3);
    cr_assert(!g_file_test(scratch_path("out/.series.h5.ftckpt-undo"), G_FILE_TEST_EXISTS));
}

static void assert_refused(const char *program, const char *way, const char *why)
{
    struct process job = run(program, way);
    assert_status(job, 3);
    assert_contains(job.err, why);
    assert_contains(job.err, "is not opened: it could not be kept whole");
}

Test(hdf5_serial, a_file_that_is_opened_at_each_step_and_whose_space_is_used_again)
{
    assert_whole("series", "reopen,replace");
}

Test(hdf5_serial, a_file_that_the_program_never_flushes_and_a_fault_before_any_checkpoint)
{
    assert_whole("series_static", "lazy,soon");
}

Test(hdf5_serial, a_file_that_says_it_is_open_and_an_hdf5_that_is_loaded_late)
{
    assert_whole("series_loader", BUILD_DIR "/tests/programs/.libs/series_plug_in.so latest");
}

Test(hdf5_serial, an_hdf5_with_a_lock_is_flushed_though_another_thread_uses_it)
{
    if (!strstr(process_run("h5cc -showconfig").out, "Threadsafety: yes"))
        cr_skip_test("this HDF5 has no lock");
    assert_whole("series", "thread,lazy");
}

Test(hdf5_serial, the_log_of_a_file_that_was_removed_is_not_held_against_a_new_one)
{
    scratch_write("out/.series.h5.ftckpt-undo/void/there", "");
    struct process job = run("series", "reopen,calm");
    assert_status(job, 0);
    assert_contains(job.out, "35 of 35 datasets are right\n");
}

Test(hdf5_serial, without_a_lock_such_a_file_is_not_opened_after_a_fault)
{
    assert_refused("series_static", "thread", "another thread uses HDF5");
}

Test(hdf5_serial, nor_is_one_whose_writes_cannot_be_seen)
{
    assert_refused("series", "stdio", "its stdio driver");
}
