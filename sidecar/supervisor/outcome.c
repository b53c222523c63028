#include "sidecar/supervisor/outcome.h"

#include "common/clock.h"

#include <inttypes.h>
#include <sysexits.h>

#define PLAIN_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "-_./:,=+@"

static bool is_halted(const struct job *job)
{
    return job->ladder.status == EX_TEMPFAIL && !job->ladder.quit;
}

static bool is_finished(const struct job *job)
{
    return job->ladder.status == 0 && !job->ladder.quit;
}

static bool is_refused(const struct job *job)
{
    return job->ladder.status == EX_USAGE && !job->ladder.quit;
}

/* Returns whether there is a checkpoint to resume from. */
static bool settle_stores(struct job *job)
{
    bool saved = generation_exists(job->record.commit);
    bool worthless = !saved && job->began_fresh;
    if (is_finished(job) || worthless || (!job->named && !(saved && is_halted(job)))) {
        durable_conclude(job, false);
        record_forget(&job->record, !nodes_discard_stores(job));
        return false;
    }
    struct problem problem;
    if (!job->named && record_open(&job->record, job->name, true, &problem) < 0)
        say("warning: %s", problem.text);
    if (saved && !(is_refused(job) && !record_is_accepted(&job->record)))
        record_save(&job->record);
    else if (!saved && !job->record.found && record_is_accepted(&job->record))
        record_forget(&job->record, job->record.born != 0);
    durable_conclude(job, true);
    return saved;
}

static void append_word(GString *line, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(line, " %s",
                           *word && !word[strspn(word, PLAIN_LETTERS)] ? word : quoted);
}

static void say_how_to_resume(const struct job *job)
{
    const struct options *options = job->options;
    g_autoptr(GString) line = g_string_new("");
    append_word(line, options->argv[0]);
    if (!job->settings->job) {
        append_word(line, "--job");
        append_word(line, job->name);
    }
    for (char **word = options->argv + 1; *word; word++)
        if (word >= options->command || !g_str_equal(*word, "--fresh"))
            append_word(line, *word);
    say("to resume job %s from step %" PRId64 ":%s", job->name, job->record.step, line->str);
}

static void warn_of_unfired(const struct job *job)
{
    char spec[INJECT_TEXT_SIZE];
    for (int i = 0; i < job->injections.count; i++)
        if (!job->injections.fired[i])
            say("warning: --inject %s never fired", inject_format(&job->injections.all[i], spec));
}

static void summarize(const struct job *job, double seconds)
{
    const struct tally *tally = &job->tally;
    if (!tally->checkpoints && !tally->faults)
        return;
    g_autofree char *lost = g_strdup_printf(", %" PRId64 " step%s repeated", tally->steps_repeated,
                                            tally->steps_repeated == 1 ? "" : "s");
    say("%s after %.1f s: %" PRId64 " checkpoint%s (%.1f%% of the time), %d fault%s%s",
        is_finished(job) ? "finished" : "ended", seconds, tally->checkpoints,
        tally->checkpoints == 1 ? "" : "s", MIN(100 * tally->checkpoint_seconds / seconds, 100),
        tally->faults, tally->faults == 1 ? "" : "s", tally->faults ? lost : "");
}

void outcome_conclude(struct job *job)
{
    const struct ladder *ladder = &job->ladder;
    bool resumable = settle_stores(job);
    double seconds = clock_now() - job->started_at;
    if (job->launch.number && !is_refused(job)) {
        warn_of_unfired(job);
        summarize(job, seconds);
    }

    json_t *fields =
        json_pack("{s:i, s:f, s:I, s:f, s:i, s:I, s:i, s:b}", "status", ladder->status, "seconds",
                  seconds, "checkpoints", (json_int_t)job->tally.checkpoints, "checkpoint_seconds",
                  job->tally.checkpoint_seconds, "faults", job->tally.faults, "steps_repeated",
                  (json_int_t)job->tally.steps_repeated, "launches", job->launch.number,
                  "resumable", resumable);
    if (is_finished(job))
        journal_event(&job->journal, "job.end", fields);
    else if (is_halted(job) && resumable)
        journal_tell(&job->journal, "job.end", fields, "halted at step %" PRId64, job->record.step);
    else if (is_halted(job))
        journal_tell(&job->journal, "job.end", fields, "halted before the first checkpoint");
    else
        journal_tell(&job->journal, "job.end", fields, "%s%s",
                     ladder->status == EX_UNAVAILABLE && !ladder->quit ? "giving up: " : "",
                     ladder->cause.text);
    if (resumable && job->ladder.memory_lost)
        say("the stores of job %s are kept; --fresh discards them", job->name);
    else if (resumable && !is_refused(job))
        say_how_to_resume(job);
}
