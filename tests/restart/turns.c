/* Jobs of tests/restart/in-turns, which prints what it reads at each launch. */
#include "tests/restart/jobs.h"

#define TOLD_FILE "--resume-args '{args} {file}'"

/* On disk, and then in memory. A launch that fails its trial may end before it has printed. */
static void check(const char *options, const char *words, const char *reads, const char *message)
{
    static const char *const places[] = {".", "{memory}"};
    for (size_t i = 0; i < G_N_ELEMENTS(places); i++) {
        struct process job =
            process_run(FTRUN "--store store -n 1 --restart-files 'part.*' %s " SOURCE_DIR
                              "/tests/restart/in-turns %s %s",
                        options, places[i], words);
        assert_status(job, 0);
        g_autofree char *pattern = g_strdup_printf("^%s$", reads);
        g_autofree char *line = g_strdelimit(g_strdup(job.out), "\n", ' ');
        cr_assert(g_regex_match_simple(pattern, line, 0, 0), "in %s: %s%s", places[i], job.out,
                  job.err);
        assert_contains(job.err, message);
        process_run("rm -f part.a part.b events");
    }
}

Test(turns, parts_with_names_alike_are_never_mixed)
{
    check("", "parts kknx,wkx,", "0/0 1/1 2/2 ", "give --saves-at-once");
}

Test(turns, a_program_that_is_told_one_part_and_reads_another_is_taken_back)
{
    check(TOLD_FILE, "parts kkkt,s,wkx,", "0/0 (2/1? )?1/1 2/2 ", "they do not match");
}

Test(turns, a_result_that_comes_at_once_from_mixed_parts_does_not_count)
{
    check(TOLD_FILE, "parts kkkt,,", "0/0 (2/1? )?1/1 ", "they do not match");
}

Test(turns, a_job_that_was_resumed_from_the_first_of_two_parts_starts_over)
{
    check("", "parts kx,kks,s,", "0/0 1/0 (2/2 )?0/0 ", "from the first part alone");
}

Test(turns, it_does_so_even_if_the_second_part_is_its_last_write)
{
    check(TOLD_FILE, "parts kx,kw,,", "0/0 1/0 (2/2 )?0/0 ", "from the first part alone");
}

Test(turns, two_whole_names_all_count_once_the_program_has_read_only_one)
{
    check("", "toggle kknkwx,kkkx,", "0 4 7 ", "relaunch");
}

Test(turns, they_count_from_the_start_if_the_program_is_told_its_file)
{
    check(TOLD_FILE, "toggle kkkt,kx,", "0 3 4 ", "from set 3");
}

Test(turns, or_if_the_user_says_so)
{
    check("--saves-at-once", "toggle kkkx,kx,", "0 3 4 ", "from set 3");
}

Test(turns, a_second_whole_name_after_a_resume_costs_a_relaunch_and_no_work)
{
    check("", "toggle kx,kks,kx,", "0 1 3 4 ", "a relaunch will show");
}
