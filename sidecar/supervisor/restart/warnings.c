/* Says so where a program is less protected than its user may think. */
#include "common/clock.h"
#include "sidecar/supervisor/restart/state.h"

#include <math.h>

#define PART_SECONDS 90.0 /* for fresh files to become a set */
#define NO_MATCH_SECONDS 3600.0

/* Those of the options, as "--a and --b", that were given. Empty if none was. For g_free(). */
static char *list_given(const struct job *job, const char *const *names)
{
    GString *list = g_string_new(NULL);
    for (; *names; names++)
        if (g_hash_table_contains(job->options->texts, setting_find(*names)))
            g_string_append_printf(list, "%s--%s", list->len ? ", " : "", *names);
    return g_string_free(list, FALSE);
}

static bool injects_at_step(const struct job *job)
{
    struct injection injections[INJECT_MAX];
    for (int i = inject_parse(job->settings->inject, injections, NULL); i-- > 0;)
        if (injections[i].after == 0)
            return true;
    return false;
}

static void warn_of(const struct job *job, const char *const *names, const char *why)
{
    g_autofree char *given = list_given(job, names);
    if (*given)
        say("warning: %s cannot act, %s", given, why);
}

#define NAMES(...) ((const char *const[]){__VA_ARGS__, NULL})

int warn_at_start(struct restart *restart, struct problem *problem)
{
    const struct job *job = restart->job;
    const struct settings *settings = job->settings;
    const struct program *program = &restart->program;
    if (!program->patterns && settings->resume_args)
        return problem_set(
            problem,
            "--resume-args needs --restart-files, to know when there is something to resume from");
    if (settings->saves_at_halt &&
        (!program->patterns || (!program->halt_signal && !settings->halt_command)))
        return problem_set(problem, "--saves-at-halt needs --restart-files, and --halt-signal or "
                                    "--halt-command");
    if (!program->patterns)
        warn_of(job, NAMES("output-files", "appends-output", "saves-at-once", "reads-older-files"),
                "since no --restart-files are given");
    if (!job->without_library)
        return 0;
    if (settings->spares || settings->scheme == SCHEME_RAID4)
        return problem_set(
            problem,
            "%s needs a program that links libftckpt; one with restart files recovers by relaunch",
            settings->spares ? "--spares" : "--scheme raid4");
    if (injects_at_step(job))
        say("warning: --inject with a step cannot act, since this program's steps are not known; "
            "give a time, as kill:rank=1,after=30s");
    if (!program->patterns) {
        warn_of(job, NAMES("durable", "interval", "scheme"), "since no --restart-files are given");
        return 0;
    }
    warn_of(job, NAMES("async", "lean", "mtbf"), "since the program takes its own checkpoints");
    if (settings->interval.kind == INTERVAL_STEPS)
        say("warning: --interval in steps cannot act, since the program decides when it saves");
    if (!program->memory)
        warn_of(job,
                NAMES("scheme", "stride", "group-size", "parity", "incremental", "durable-interval",
                      "durable-keep"),
                "since the restart files are not in " MEMORY_WORD);
    if (!program->halt_signal && !settings->halt_command && settings->halt_before > 0)
        say("warning: without --halt-signal or --halt-command, --halt-before loses the work since "
            "the program's last set of restart files");
    return 0;
}

bool warn_of_library_options(struct restart *restart, bool only_ask)
{
    const struct job *job = restart->job;
    g_autofree char *given =
        list_given(job, NAMES("durable", "scheme", "interval", "spares", "hang-timeout",
                              "halt-before", "requeue", "async", "incremental", "lean"));
    bool steps = injects_at_step(job);
    if (job->without_library || (restart->warned & WARNED_OF_OPTIONS) || (!*given && !steps))
        return false;
    if (!only_ask && first_warning(restart, WARNED_OF_OPTIONS))
        restart_tell(restart,
                     "warning: the program has not called libftckpt, so %s%s%s cannot act; for a "
                     "program with restart files of its own, see --restart-files and --app",
                     given, *given && steps ? ", " : "", steps ? "--inject with a step" : "");
    return true;
}

void warn_of_no_set(struct restart *restart)
{
    const struct attempt *attempt = &restart->attempt;
    double now = clock_now();
    if (attempt->part_since > 0 &&
        now - attempt->part_since > fmax(PART_SECONDS, 3 * restart->period) &&
        first_warning(restart, WARNED_OF_NO_SET))
        restart_tell(restart,
                     "warning: the restart files have not become a whole set in %.0f s: %s",
                     now - attempt->part_since, finder_obstacle(restart->finder));
    if (restart->program.patterns && !restart->job->settings->saves_at_halt &&
        attempt->changed_at == 0 && !restart->resumed &&
        now - restart->job->launch.started_at > NO_MATCH_SECONDS &&
        first_warning(restart, WARNED_OF_NO_MATCH))
        restart_tell(restart, "warning: in an hour the program has written no file that matches "
                              "--restart-files, so it has no checkpoint");
}

void warn_of_first_relaunch(struct restart *restart)
{
    const struct job *job = restart->job;
    if (restart->program.patterns || restart->saw_library ||
        generation_exists(job->record.commit) || (job->has_begun && !job->without_library) ||
        !job->launch.heard || !first_warning(restart, WARNED_OF_START))
        return;
    restart_tell(restart,
                 "warning: the program starts again from the beginning, unless it resumes by "
                 "itself: it has not called libftckpt, and no --restart-files or --app are given");
    warn_of_library_options(restart, false);
}
