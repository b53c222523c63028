/* Jobs of tests/restart/in-series, which prints what it reads at each launch. */
#include "tests/restart/jobs.h"

#define IN_SERIES SOURCE_DIR "/tests/restart/in-series"

static const char *const places[] = {".", "{memory}"};

static struct process run(const char *place, const char *options, const char *words)
{
    process_run("sh -c 'rm -rf part.* events log* .ftckpt'");
    return process_run(FTRUN "--store store -n 1 --restart-files 'part.*' %s " IN_SERIES " %s %s",
                       options, place, words);
}

static void check_resumes(const char *options, const char *words, const char *reads)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        struct process job = run(places[i], options, words);
        assert_status(job, 0);
        cr_assert_str_eq(job.out, reads, "in %s: %s%s", places[i], job.out, job.err);
        cr_assert_str_empty(process_run("find . -name 'part.*' -empty").out);
    }
}

static void check_refused(const char *words, const char *cause)
{
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        struct process job = run(places[i], "", words);
        assert_status(job, 69);
        assert_contains(job.err, cause);
        assert_contains(job.err, "--reads-older-files");
    }
}

Test(series, a_program_that_reads_only_its_newest_file_resumes)
{
    check_resumes("", "numbers newest kkkx,kx,", "0\n3\n4\n");
    check_resumes("", "hashes newest kkkx,kx,", "0\n3\n4\n");
}

Test(series, so_does_one_that_looks_into_all_and_then_chooses)
{
    check_resumes("", "numbers scan kkkx,kx,", "0\n3\n4\n");
}

Test(series, parts_whose_names_never_come_again_are_refused)
{
    check_refused("numbers pair kkkkkx,ws,", "reads older restart files");
    check_refused("hashes pair kkkkkkkkkkkx,ws,", "reads older restart files");
}

Test(series, even_if_the_program_finishes_at_once)
{
    check_refused("numbers pair kkkkkx,,", "reads older restart files");
}

Test(series, a_rehearsal_shows_the_refusal)
{
    struct process job = run(".", "--verify", "numbers pair ks,kks,kks,ws");
    assert_status(job, 1);
    assert_contains(job.err, "reads older restart files");
    assert_contains(job.err, "verify: the job cannot be recovered");
    cr_assert_null(strstr(job.err, "to resume job"), "%s", job.err);
}

Test(series, parts_in_no_fixed_order_are_refused)
{
    check_refused("u,v,v,u,v,u,u,v pair kkkkkkkx,ws,", "restart files");
}

Test(series, a_chain_of_changes_is_kept_whole_if_the_user_says_so)
{
    check_resumes("--reads-older-files", "numbers deltas kkkkx,kx,", "0/0\n4/4\n5/5\n");
}

Test(series, what_a_rejected_launch_has_appended_is_cut_off)
{
    struct process job = run(".", "", "numbers pair kkkx,w,");
    assert_status(job, 69);
    cr_assert_str_eq(read_text(scratch_path("log")), "step 1\nstep 2\nstep 3\n");
    assert_contains(read_text(scratch_path("log.attempt1")), "step 3\nstep 4\n");
}
