/* A kill in the middle of a flush leaves a file of HDF5 whole. */
#include "libftckpt/hdf5/undo_log.h"
#include "tests/ftrun/jobs.h"

#include <glib.h>
#include <sys/stat.h>

static bool has_log(void)
{
    return g_file_test(scratch_path(".data.ftckpt-undo"), G_FILE_TEST_EXISTS);
}

static void assert_undone(const char *way)
{
    struct process job = process_run(FTRUN "-n 2 indexed %s", way);
    assert_status(job, 0);
    assert_contains(job.out, "cells 7 7 7\n");
    assert_contains(job.err, "is back at its last whole state");
    cr_assert(!has_log());
}

Test(hdf5, a_torn_flush_is_undone)
{
    assert_undone("");
}

Test(hdf5, a_file_that_is_opened_before_ftckpt_init_is_covered)
{
    assert_undone("early");
}

Test(hdf5, a_session_on_a_part_of_the_job_covers_the_files_of_its_ranks)
{
    struct process job = process_run(FTRUN "-n 3 indexed part");
    assert_status(job, 0);
    assert_contains(job.out, "cells 7 7 7\n");
}

Test(hdf5, a_file_of_ranks_outside_the_session_is_not_opened_after_a_fault)
{
    struct process job = process_run(FTRUN "-n 3 indexed part,wide");
    assert_status(job, 64);
    assert_contains(job.err, "some of its ranks take no part in the checkpoints");
    assert_contains(job.err, "it could not be kept whole");
}

Test(hdf5, plain_mpirun_is_covered)
{
    cr_assert_neq(process_run(PLAIN_MPIRUN " -n 2 indexed").status, 0);
    struct process job = process_run(PLAIN_MPIRUN " -n 2 indexed");
    assert_status(job, 0);
    assert_contains(job.out, "cells 7 7 7\n");
}

static void assert_left_alone(const char *way, int status)
{
    struct process job = process_run(FTRUN "-n 2 indexed %s", way);
    assert_status(job, status);
    assert_contains(job.err, "it has been changed since");
    assert_contains(read_text(scratch_path("data")), "edited");
    cr_assert(has_log());
}

Test(hdf5, a_file_that_was_changed_after_the_fault_is_left_as_it_is)
{
    assert_left_alone("edited", 3);
}

Test(hdf5, a_changed_file_that_is_opened_before_ftckpt_init_stops_the_job)
{
    assert_left_alone("edited,early", 64);
}

Test(hdf5, a_log_of_version_1_is_read_up_to_a_record_that_is_cut_short)
{
    gsize size;
    g_autofree guchar *sample =
        g_base64_decode("RlRDS1VORAEBAAAAAAAAAAEAAAAAAAAAAwAAAAAAAACQZqt61OH/VTEyM05FV0ZU"
                        "Q0tVTkQBAgAAAAAAAAAEAAAAAAAAAAIAAAAAAAAA4Lr4+15PgRF4eDQ1",
                        &size);
    const char *path = scratch_write("data", "0NE345");
    mkdir(scratch_path(".data.ftckpt-undo"), 0700);
    cr_assert(g_file_set_contents(scratch_path(".data.ftckpt-undo/0"), (char *)sample,
                                  (gssize)size - 1, NULL));
    cr_assert_eq(undo_log_apply(path, NULL), 1);
    cr_assert_str_eq(read_text(path), "012345");
    cr_assert(!has_log());
}
