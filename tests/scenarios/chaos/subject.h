/*
 * The job that a test harms: tests/programs/workload under ftrun, named "j", with a checkpoint at
 * every second step. It runs until it is told to finish. A failure shows all that was done to it.
 */
#ifndef TESTS_SCENARIOS_CHAOS_SUBJECT_H
#define TESTS_SCENARIOS_CHAOS_SUBJECT_H

#include "tests/programs/workload.h"
#include "tests/scenarios/chaos/census.h"
#include "tests/scenarios/library/jobs.h"

extern struct subject {
    /* Set these before subject_prepare. */
    int ranks;
    int hosts; /* n1..nN, each with a small file system for its store; 0 for this host alone */
    bool has_crash_points;
    unsigned habits;                 /* a bit for each */
    const char *options, *arguments; /* of ftrun, and of the workload */

    const char *store; /* as the job's processes see it */
    struct process ftrun;
    uint32_t lost_hosts;  /* a bit for each */
    int64_t floor;        /* no restore may go back further than this step */
    int64_t highest_step; /* that any rank was seen at */
    int64_t flushed_step;
    int tolerance; /* as the job last announced it */
} subject;

static inline bool subject_has(enum habit habit)
{
    return subject.habits >> habit & 1;
}

/* Their names, with commas between. */
const char *subject_habits(void);

void subject_prepare(void);

/* Starts ftrun; again, if it has ended, to resume. */
void subject_launch(void);

/* How often an event has come. A recovery also counts under its rung. */
int subject_count(const char *event);

/* Adds to the story of the faults. */
void subject_note(const char *format, ...) G_GNUC_PRINTF(1, 2);
const char *subject_account(void);

/* A relaunch with spares left is allowed, and worth a look. */
void subject_remark_on_relaunch(void);

#define subject_assert(condition, what) cr_assert(condition, "%s\n%s", what, subject_account())

/* Fails if the job has ended, or the deadline has passed. */
void subject_pause(double deadline, const char *awaited);

#define subject_await(condition)                                                                   \
    for (double deadline_ = clock_now() + TEST_DEADLINE; !(condition);)                            \
    subject_pause(deadline_, #condition)

/* Notes how far the ranks are, and raises the floor to what all of them have committed. */
void subject_mark(void);

/* Whether both slots have been written again since the last mark, so that no harm is left. */
bool subject_is_healthy(void);
void subject_await_health(void);

/* Whether a process belongs to the hosts, and not to the job. */
bool subject_is_fixture(pid_t pid);

/* Waits for the end of an ftrun that was killed or gives up, and of all that it started. */
void subject_await_end(void);

/* Lets the job finish, and checks its result, its output and that it leaves nothing behind. */
void subject_finish(void);

/* The number in an environment variable. */
int subject_setting(const char *name, int fallback);

/* Appends a line to the file that CHAOS_TALLY names, if any. */
void subject_tally(const char *format, ...) G_GNUC_PRINTF(1, 2);

#endif
