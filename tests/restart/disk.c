#include "tests/restart/jobs.h"

static void survive(const char *options, const char *style, const char *fault)
{
    struct process job = process_run(ON_DISK "%s unlinked --find --sets 4 --style %s --fault %s:3",
                                     options, style, fault);
    assert_resumed(job, 2, 4);
    assert_contains(job.err, "from set 2 of the restart files");
    cr_assert_null(strstr(job.err, "warning"), "%s", job.err);
    cr_assert(!exists(".ftckpt"));
}

Test(torn, a_file_that_is_overwritten_in_place)
{
    survive("", "in-place", "tear");
}

Test(torn, one_of_two_names)
{
    survive("--resume-args '{args} --resume {file}'", "toggle", "tear");
}

Test(torn, a_numbered_file)
{
    survive("", "numbered", "tear");
}

Test(torn, a_draft_that_is_yet_to_be_renamed)
{
    survive("", "rename", "tear");
}

Test(torn, one_rank_has_not_overwritten_its_file)
{
    survive("", "ranks", "skip");
}

Test(torn, a_directory_lacks_the_file_of_one_rank)
{
    survive("", "directory", "skip");
}

Test(torn, a_first_file_whose_writer_has_closed_it_and_pauses)
{
    struct process job = process_run(ON_DISK "unlinked --find --sets 2 --quiet --fault pause:1");
    assert_status(job, 0);
    assert_contains(job.err, "from the beginning, as there is no whole set");
    cr_assert_null(strstr(job.out, "TORN"), "%s", job.out);
}

Test(sets, each_is_progress_for_max_restarts_and_no_output_is_lost)
{
    scratch_write("wrap", "exec unlinked --find --sets 4 --log log --fault kill:$((FTCKPT_ATTEMPT "
                          "+ 1)) --any-attempt");
    struct process job = process_run(ON_DISK "--max-restarts 1 sh wrap");
    assert_resumed(job, 3, 4);
    assert_contains(job.err, "3 faults");
    assert_contains(job.err, "what it held before is in log.attempt0");
    cr_assert_str_eq(process_run("sort -u log.attempt0 log.attempt1 log.attempt2 log").out,
                     "step 1\nstep 2\nstep 3\nstep 4\n");
}

Test(sets, one_that_the_program_refuses_gives_way_to_the_one_before)
{
    struct process job =
        process_run(ON_DISK "unlinked --find --sets 4 --style numbered --fault kill:3 --refuse 3");
    assert_resumed(job, 2, 4);
    assert_contains(job.err, "fails early from set 3");
}

Test(sets, a_program_that_ignores_them_is_named_and_does_not_loop)
{
    struct process job =
        process_run(ON_DISK "--max-restarts 1 unlinked --fault kill:1 --any-attempt");
    assert_status(job, 69);
    assert_contains(job.err, "has not read ckpt, so it has started from the beginning");
}

Test(sets, one_that_is_replaced_by_a_rename_has_not_been_read)
{
    struct process job = process_run(ON_DISK "unlinked --style rename --sets 2 --fault kill:1");
    assert_contains(job.err, "has not read ckpt");
}

Test(halting, a_signal_saves_and_a_later_run_passes_over_a_damaged_copy)
{
    const char *command = ON_DISK "--job sim --halt-signal usr2 sh -c 'unlinked --find "
                                  "--style ranks --sets $(cat sets); exit $?'";
    scratch_write("sets", "1000");
    struct process job = process_start("%s", command);
    await_set(2);
    kill(job.pid, SIGTERM);
    process_wait(&job);
    assert_status(job, 75);
    int last = last_set();
    cr_assert_gt(last, 2);

    remove_tree(scratch_path("state"));
    process_run(
        "sh -c 'echo >ckpt.1; echo >\"$(ls -dv .ftckpt/sim/[0-9]* | tail -n 1)/1-ckpt.1\"'");
    scratch_write("sets", format_text("%d", last));
    job = process_run("%s", command);
    assert_resumed(job, last - 1, last);
    assert_contains(job.err, "is missing or damaged");
}

#define STOPPED_BY_SCRIPT                                                                          \
    ON_DISK "--job sim --resume-anyway --halt-command 'sh halt' unlinked --find "

/* Returns the last set. */
static int halt_by_script(const char *script)
{
    scratch_write("halt", script);
    struct process job = process_start(STOPPED_BY_SCRIPT "--obeys-with 0 --sets 1000");
    await_set(1);
    kill(job.pid, SIGTERM);
    process_wait(&job);
    assert_status(job, 75);
    cr_assert(exists("STOP"));
    return last_set();
}

Test(halting, a_stop_file_that_is_left_does_not_end_the_next_run)
{
    scratch_write("notes", "mine");
    int last = halt_by_script("# It's time.\ncat notes; echo now >STOP\n");
    struct process job = process_run(STOPPED_BY_SCRIPT "--sets %d", last + 1);
    assert_resumed(job, last, last + 1);
    assert_contains(job.err, "removed STOP");
    cr_assert(exists("notes"));
}

Test(halting, a_run_that_an_unknown_stop_file_ends_has_not_finished)
{
    int last = halt_by_script("touch $(echo stop | tr a-z A-Z)\n");
    struct process job = process_run(STOPPED_BY_SCRIPT "--obeys-with 0 --sets 1000");
    assert_status(job, 69);
    assert_contains(job.err, "as if it were still asked to stop");

    unlink(scratch_path("STOP"));
    job = process_run(STOPPED_BY_SCRIPT "--sets %d", last + 4);
    assert_status(job, 0);
    assert_contains(job.out, true_result(last + 4));
    cr_assert_null(strstr(job.out, "starting at 0"));
}

Test(hangs, a_deadlock_is_seen_by_the_silence_of_the_output)
{
    struct process job =
        process_run(ON_DISK "--hang-timeout 2s unlinked --find --sets 3 --fault deadlock:2");
    assert_resumed(job, 2, 3);
    assert_contains(job.err, "made no progress");
}

Test(hangs, a_silent_program_is_alive_while_its_progress_file_grows)
{
    scratch_write("wrap", "[ $FTCKPT_ATTEMPT = 0 ] || exit 0\n"
                          "for step in $(seq 40); do echo $step >>progress; sleep 0.1; done\n"
                          "exec sleep 1000\n");
    struct process job =
        process_run(FTRUN "--store store -n 1 --hang-timeout 2s --progress-file progress sh wrap");
    assert_status(job, 0);
    assert_contains(job.err, "made no progress");
    assert_contains(read_text(scratch_path("progress")), "\n40\n");
}

Test(verify, rehearses_a_kill)
{
    struct process job = process_run(ON_DISK "--verify unlinked --find --sets 4 --pause 0.2");
    assert_status(job, 0);
    assert_contains(job.err, "verify: the program has resumed from its restart files");
}

Test(torn, a_job_that_was_resumed_from_a_first_part_starts_over)
{
    static const char *const places[][2] = {{"--restart-files 'out/*'", "out"}, {"", "{memory}"}};
    process_run("mkdir out");
    for (int i = 0; i < 2; i++) {
        struct process job =
            process_run(FTRUN "--store store -n 1 %s " SOURCE_DIR "/tests/restart/in-parts %s",
                        places[i][0], places[i][1]);
        assert_status(job, 0);
        assert_contains(job.err, "was resumed from the first part alone");
        cr_assert_str_eq(job.out, "starting at 0\nstarting at 1\nstarting at 0\nresult 0\n");
    }
}
