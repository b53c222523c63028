/* Faults at awkward moments, in each way of checkpointing. */
#include "tests/scenarios/library/jobs.h"

#include <criterion/parameterized.h>
#include <glib.h>
#include <unistd.h>

struct mode {
    char options[48], arguments[48];
};

static struct mode modes[] = {
    {"", ""},
    {"--async", ""},
    {"--async --scheme xcode", "--threads"},
    {"--incremental", "--hot 5 --bytes 1000003"},
    {"--incremental --async --scheme double", "--hot 5 --bytes 1000003"},
    {"--lean --scheme raid5", "--alloc"},
    {"--scheme raid4", ""},
};

/* True if the point exists, and the job was killed there. */
static bool survives_trip(const struct mode *mode, int spares, const char *faults, const char *trip)
{
    struct process job =
        process_run(FTRUN "-n 4 --spares %d %s %s workload --steps 45 --trip %s %s", spares,
                    mode->options, faults, trip, mode->arguments);
    assert_result(job, 4, 45);
    cr_assert_eq(count_of(job.out, "fresh start"), 1, "%s\n%s%s", job.command, job.out, job.err);
    return process_run("sh -c 'rm tripped-*'").status == 0;
}

/* The whole campaign visits every point. Otherwise a few, which differ from mode to mode. */
static void trip_along(const struct mode *mode, int spares, const char *faults, const char *format,
                       int stride)
{
    bool thorough = getenv("FTCKPT_TEST_EVERY_POINT") != NULL;
    int point = thorough ? 1 : 1 + (int)strlen(mode->options) % 3;
    int first = point;
    while (survives_trip(mode, spares, faults, format_text(format, point)))
        point += thorough ? 1 : stride;
    cr_assert_gt(point, first, "the tripwire never fired");
}

ParameterizedTestParameters(timing, a_kill_inside_a_checkpoint_or_a_recovery_changes_nothing)
{
    return cr_make_param_array(struct mode, modes, G_N_ELEMENTS(modes));
}

ParameterizedTest(struct mode *mode, timing,
                  a_kill_inside_a_checkpoint_or_a_recovery_changes_nothing)
{
    const char *first_fault = "--inject lose:rank=2,step=35";
    trip_along(mode, 0, "", "checkpoint:-1:30:%d", 17);
    trip_along(mode, 0, first_fault, "recovery:1:0:%d", 31);
#ifdef HAVE_ULFM
    trip_along(mode, 2, "", "checkpoint:0:30:%d:lose", 13);
    trip_along(mode, 2, first_fault, "recovery:0:0:%d", 29);
#endif
}

Test(timing, a_fault_before_the_first_checkpoint_gives_a_clean_start)
{
    need_ulfm();
    struct process job = process_run(FTRUN "-n 4 --spares 1 --inject lose:rank=0,step=3 "
                                           "--inject kill:rank=1,step=6 workload");
    assert_result(job, 4, 40);
    cr_assert_eq(count_of(job.out, "fresh start"), 3);
}

Test(timing, ten_faults_outlast_the_spares_with_ranks_waiting_on_derived_communicators)
{
    need_ulfm();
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
