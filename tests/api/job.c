#include "tests/api/job.h"

#include <glib.h>

const char *job_result(const struct process *job)
{
    const char *line = g_strrstr(job->out, "result:");
    cr_assert_not_null(line, "no result from %s\n%s%s", job->command, job->out, job->err);
    return format_text("%.*s", (int)strcspn(line, "\n"), line);
}

void job_require(enum recovery recovery)
{
    if (recovery == IN_JOB)
        skip_without_ulfm();
}

struct process job_with_loss(enum recovery recovery, const char *program)
{
    job_require(recovery);
    struct process job = job_run(
        "-n 4 --spares %d --interval 10steps --inject lose:rank=1,step=25 --events events %s",
        recovery == IN_JOB, program);
    assert_status(job, 0);
    const char *events = read_text(scratch_path("events"));
    assert_contains(events, "\"recovery\"");
    cr_assert((strstr(events, "\"relaunch\"") != NULL) == (recovery == BY_RELAUNCH),
              "the job recovered in the wrong way:\n%s", events);
    return job;
}

void job_check_recovery(enum recovery recovery, const char *program)
{
    struct process faulty = job_with_loss(recovery, program);
    assert_contains(faulty.out, "resuming at");
    struct process clean = job_run("-n 4 %s", program);
    assert_status(clean, 0);
    cr_assert_null(strstr(clean.out, "resuming at"));
    cr_assert_str_eq(job_result(&faulty), job_result(&clean));
}
