/*
 * The first two runs, without and with a fault, are as the user asked for and decide the exit
 * status. Further runs try the other way of recovery, and find the byte that differs.
 */
#include "sidecar/supervisor/verify/verify.h"

#include "common/files.h"
#include "common/status.h"
#include "sidecar/supervisor/restart/restart.h"
#include "sidecar/supervisor/run/run.h"
#include "sidecar/supervisor/verify/verify_digests.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sysexits.h>
#include <unistd.h>

#define UNSAFE "the job cannot be repaired in place: " /* how the library begins a reason */
#define CAN "verify: the program can be repaired in the job"
#define CANNOT "verify: the program cannot be repaired in the job"
#define UNKNOWN "verify: it is not known whether the program can be repaired in the job"

enum {
    STATUS_DIFFERS = 1
};

struct verification {
    const struct options *options;
    const char *directory;
    char **ignored;
    struct survey survey;
    char plain[PATH_MAX]; /* the directory of the first run */
    int runs;
    int stopped; /* the status of a further run that the user has ended, or 0 */
};

struct run {
    int spares;
    char directory[PATH_MAX];
    int status;
    struct job_summary summary;
    bool compared;
    struct difference difference;
};

/* The output and the events of further runs would only repeat those of the first two. */
static int run_quietly(struct options *options, struct job_summary *summary)
{
    int output = fcntl(STDOUT_FILENO, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
    int nowhere = open("/dev/null", O_WRONLY | O_CLOEXEC);
    options->settings.events = NULL;
    dup2(nowhere, STDOUT_FILENO);
    int status = job_run_summarized(options, summary);
    dup2(output, STDOUT_FILENO);
    close(output);
    close(nowhere);
    return status;
}

static struct run run_once(struct verification *verification, int spares, bool with_fault)
{
    struct options options = *verification->options;
    options.settings.spares = spares;
    g_autofree char *fault =
        g_strdup_printf("kill:rank=0,step=%" PRId64, verification->survey.fault_step);
    options.settings.inject = with_fault ? fault : NULL;
    bool further = ++verification->runs > 2;
    struct run run = {.spares = spares};
    snprintf(run.directory, sizeof run.directory, "%s/run-%d", verification->directory,
             verification->runs);
    if (verification->stopped)
        return run;
    g_mkdir_with_parents(run.directory, 0700);
    g_setenv(LAUNCH_ENV_DIGESTS, run.directory, TRUE);
    run.status =
        further ? run_quietly(&options, &run.summary) : job_run_summarized(&options, &run.summary);
    if (further && run.summary.interrupted)
        verification->stopped = run.status ?: EX_TEMPFAIL;
    return run;
}

static void compare(const struct verification *verification, struct run *run)
{
    run->compared = !verification->stopped &&
                    digests_compare(verification->plain, run->directory, run->status == 0,
                                    verification->ignored, &run->difference);
}

static bool differs(const struct run *run)
{
    return run->difference.kind != DIFFERENCE_NONE;
}

static bool is_right(const struct run *run)
{
    return run->compared && run->status == 0 && !differs(run);
}

static bool differs_before_fault(const struct verification *verification, const struct run *run)
{
    const struct survey *survey = &verification->survey;
    const struct difference *difference = &run->difference;
    return differs(run) && (difference->session != survey->fault_session
                                ? difference->session < survey->fault_session
                                : difference->step < survey->fault_step);
}

/* A step may be saved twice, so each run is told the checksum of the copy to pass over. */
static void ask_for_dump(const struct difference *difference, uint64_t unless)
{
    g_autofree char *request =
        g_strdup_printf("%d %d %" PRId64 " %" PRIx64 " %s", difference->rank, difference->session,
                        difference->step, unless, difference->region);
    g_setenv(LAUNCH_ENV_DUMP, request, TRUE);
}

static int64_t find_offset(struct verification *verification, const struct run *run)
{
    say("verify: two more runs, to find the byte that differs");
    ask_for_dump(&run->difference, run->difference.found);
    struct run plain = run_once(verification, verification->options->settings.spares, false);
    ask_for_dump(&run->difference, run->difference.expected);
    struct run faulty = run_once(verification, run->spares, true);
    g_unsetenv(LAUNCH_ENV_DUMP);
    return digests_find_offset(plain.directory, faulty.directory);
}

static void tell_difference(struct verification *verification, const struct run *run)
{
    static const char *const hows[] = {[DIFFERENCE_CONTENT] = "differs",
                                       [DIFFERENCE_EXTRA] = "is saved only in the run with a fault",
                                       [DIFFERENCE_MISSING] =
                                           "is saved only in the run without a fault"};
    const struct difference *first = &run->difference;
    int64_t offset = first->kind == DIFFERENCE_CONTENT ? find_offset(verification, run) : -1;
    g_autofree char *session = g_strdup_printf(" of session %d", first->session + 1);
    say("verify: region \"%s\" of rank %d %s at step %" PRId64 "%s, %s", first->region, first->rank,
        hows[first->kind], first->step, verification->survey.last_session ? session : "",
        differs_before_fault(verification, run)
            ? "before the fault: the program does not repeat itself even without one"
            : "after the recovery: it depends on state that is not protected");
    if (offset >= 0)
        say("verify: the first difference is at byte offset %" PRId64 " of region \"%s\"", offset,
            first->region);
    else if (first->kind == DIFFERENCE_CONTENT && !verification->stopped)
        say("verify: the difference did not come again, so its offset is not known");
}

static void tell_outcome(struct verification *verification, const struct run *run)
{
    if (differs(run))
        tell_difference(verification, run);
    else if (run->status == 0)
        say("verify: every checkpoint is the same with a recovery as without");
    else
        say("verify: the run with a fault ended with status %d before any checkpoint differed",
            run->status);
}

/* What rules out a repair with no need to try one; or NULL. */
static const char *find_obstacle(bool calls_init)
{
    if (!launcher_find().has_ulfm)
        return "this MPI has no ULFM";
    return calls_init ? "it calls ftckpt_init, and a repair needs ftckpt_run or ftckpt-main" : NULL;
}

/* `relaunch` is looked at only if the state differs after the repair. */
static void tell_repair(const struct verification *verification, const struct run *repair,
                        const struct run *relaunch)
{
    if (verification->stopped)
        return;
    const struct job_summary *summary = &repair->summary;
    const char *cause = summary->first_cause.text;
    if (g_str_has_prefix(cause, UNSAFE))
        cause += strlen(UNSAFE);
    if (summary->launches && !summary->had_spares)
        say(UNKNOWN ": the hosts have no room for a spare");
    else if (summary->launches > 1 || (summary->launches && repair->status && !differs(repair)))
        say(CANNOT ": %s", cause);
    else if (!summary->repairs || !repair->compared)
        say(UNKNOWN ": %s", repair->status ? "the trial did not start" : "no repair was seen");
    else if (differs_before_fault(verification, repair))
        say(UNKNOWN ": its runs differ without a fault; --verify-ignore leaves a region out");
    else if (differs(repair) && is_right(relaunch))
        say(CANNOT ": region \"%s\" differs only after an in-job repair, not after a relaunch; "
                   "look for a static or global variable that is not reset",
            repair->difference.region);
    else if (differs(repair))
        say(CANNOT ": region \"%s\" differs, and the program goes wrong after a relaunch too",
            repair->difference.region);
    else
        say(CAN);
}

static void conclude_with_spares(struct verification *verification, const struct run *repair)
{
    struct run relaunch = {0};
    if (differs(repair) && !differs_before_fault(verification, repair) &&
        repair->summary.launches == 1) {
        say("verify: one more run, to see whether a relaunch does better");
        relaunch = run_once(verification, 0, true);
        compare(verification, &relaunch);
    }
    tell_outcome(verification, repair);
    tell_repair(verification, repair, &relaunch);
}

static void conclude_without_spares(struct verification *verification, const struct run *relaunch)
{
    const char *obstacle = find_obstacle(verification->survey.calls_init);
    tell_outcome(verification, relaunch);
    if (obstacle) {
        say(CANNOT ": %s", obstacle);
    } else if (differs_before_fault(verification, relaunch)) {
        say(UNKNOWN ": its runs differ without a fault; --verify-ignore leaves a region out");
    } else if (!is_right(relaunch)) {
        say(CANNOT ": it goes wrong after a relaunch too");
    } else {
        say("verify: one more run, with a spare, to try a repair in the job");
        struct run repair = run_once(verification, 1, true);
        compare(verification, &repair);
        if (differs(&repair))
            tell_difference(verification, &repair);
        tell_repair(verification, &repair, relaunch);
    }
}

static int verify(struct verification *verification)
{
    int spares = verification->options->settings.spares;
    say("verify: first run, without a fault");
    struct run plain = run_once(verification, spares, false);
    if (plain.status != 0) {
        const char *obstacle =
            find_obstacle(strstr(plain.summary.first_cause.text, "calls ftckpt_init") != NULL);
        if (spares && plain.status == EX_USAGE && obstacle)
            say(CANNOT ": %s", obstacle);
        return plain.status;
    }
    if (!digests_survey(plain.directory, &verification->survey)) {
        say("verify: it takes two checkpoints to compare, and %s holds fewer; run longer, and see "
            "that every host shares that directory",
            verification->directory);
        return EX_USAGE;
    }
    digests_check_ignored(plain.directory, verification->ignored);

    g_strlcpy(verification->plain, plain.directory, sizeof verification->plain);
    say("verify: second run, with a fault at step %" PRId64, verification->survey.fault_step);
    struct run faulty = run_once(verification, spares, true);
    if (faulty.status == EX_TEMPFAIL || faulty.status > 128)
        return faulty.status;
    compare(verification, &faulty);
    if (!faulty.compared)
        return EX_UNAVAILABLE;
    if (spares)
        conclude_with_spares(verification, &faulty);
    else
        conclude_without_spares(verification, &faulty);
    return verification->stopped ?: is_right(&faulty) ? 0 : STATUS_DIFFERS;
}

/* One run, in which rank 0 is killed once restart files have been kept. */
static int rehearse(const struct options *options)
{
    struct job_summary summary;
    say("verify: rank 0 will be killed after the first whole set of restart files, and perhaps "
        "once more");
    int status = job_run_summarized(options, &summary);
    if (summary.interrupted || !summary.launches || (status != 0 && !summary.rehearsed))
        return status;
    if (!summary.rehearsed) {
        say("verify: no whole set of restart files was seen; check --restart-files, and run for "
            "longer");
        return EX_USAGE;
    }
    const char *flaw = summary.ignored_set ? "the program does not read the set that it is given"
                       : status == EX_UNAVAILABLE ? "ftrun has given up, for the reason above"
                       : summary.refused_set || status != 0
                           ? "the program fails when it is to resume; check --resume-args"
                           : NULL;
    if (flaw)
        say("verify: the job cannot be recovered: %s", flaw);
    else if (summary.resumed_from_set)
        say("verify: the program has resumed from its restart files, and finished");
    else
        say("verify: the program has finished before it was seen to resume; run for longer");
    return flaw ? STATUS_DIFFERS : summary.resumed_from_set ? 0 : EX_USAGE;
}

int verify_run(struct options *options)
{
    const struct settings *settings = &options->settings;
    if (settings->inject || settings->job || settings->requeue) {
        say("--verify runs jobs of its own, so it cannot be combined with %s",
            settings->inject ? "--inject"
            : settings->job  ? "--job"
                             : "--requeue");
        return EX_USAGE;
    }
    if (restart_has_files(options))
        return rehearse(options);
    /* All runs must checkpoint at the same steps. */
    if (settings->interval.kind != INTERVAL_STEPS)
        options_set(options, "interval", "1steps", NULL);

    g_autofree char *directory =
        g_build_filename(g_get_user_cache_dir(), "ftckpt-verify-XXXXXX", NULL);
    g_mkdir_with_parents(g_get_user_cache_dir(), 0700);
    if (!g_mkdtemp(directory)) {
        say("cannot create %s: %s", directory, g_strerror(errno));
        return EX_UNAVAILABLE;
    }
    g_auto(GStrv) ignored = g_strsplit(settings->verify_ignore ?: "", "\n", 0);
    struct verification verification = {
        .options = options, .directory = directory, .ignored = ignored};
    int status = verify(&verification);
    remove_tree(directory);
    return status;
}
