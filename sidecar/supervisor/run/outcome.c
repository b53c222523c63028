#include "sidecar/supervisor/run/outcome.h"

#include "sidecar/supervisor/ledger/suggest.h"
#include "sidecar/supervisor/ledger/wording.h"
#include "sidecar/supervisor/run/finished.h"
#include "sidecar/util/json.h"

#include <inttypes.h>
#include <math.h>
#include <sysexits.h>
#include <unistd.h>

#define WORTH_A_LINE 1.0 /* seconds that a suggestion must save; "ftctl cost" gives all */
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

static bool has_given_up(const struct job *job)
{
    return job->ladder.status == EX_UNAVAILABLE && !job->ladder.quit;
}

/* Returns whether there is a checkpoint to resume from. */
static bool settle_stores(struct job *job)
{
    bool saved = generation_exists(job->record.commit);
    if (is_finished(job) && finished_keep(job))
        return false;
    bool worthless = !saved && job->began_fresh;
    bool keeps = job->named || (saved && (is_halted(job) || has_given_up(job)));
    if (is_finished(job) || worthless || !keeps) {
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

void outcome_append_word(GString *line, const char *word)
{
    g_autofree char *quoted = g_shell_quote(word);
    g_string_append_printf(line, " %s",
                           *word && !word[strspn(word, PLAIN_LETTERS)] ? word : quoted);
}

/* For g_free(). A set of restart files has a number, but that is no step. */
static char *name_checkpoint(const struct job *job)
{
    return job->record.restart ? g_strdup("its newest restart files")
                               : g_strdup_printf("step %" PRId64, job->record.step);
}

static void say_how_to_resume(const struct job *job)
{
    const struct options *options = job->options;
    g_autoptr(GString) line = g_string_new("");
    outcome_append_word(line, options->argv[0]);
    if (!job->settings->job) {
        outcome_append_word(line, "--job");
        outcome_append_word(line, job->name);
    }
    for (char **word = options->argv + 1; *word; word++)
        if (word >= options->command || !g_str_equal(*word, "--fresh"))
            outcome_append_word(line, *word);
    g_autofree char *checkpoint = name_checkpoint(job);
    say("to resume job %s from %s:%s", job->name, checkpoint, line->str);
}

static void warn_of_unfired(const struct job *job)
{
    char spec[INJECT_TEXT_SIZE];
    for (int i = 0; i < job->injections.count; i++)
        if (!job->injections.fired[i])
            say("warning: --inject %s never fired", inject_format(&job->injections.all[i], spec));
}

static void summarize(const struct job *job)
{
    const struct ledger *ledger = &job->cost.ledger;
    struct ledger_run total = ledger_total(ledger);
    if (!total.checkpoints && !total.faults)
        return;
    json_auto_t *suggestions = ledger_suggest(ledger);
    size_t index;
    const json_t *suggestion;
    json_array_foreach (suggestions, index, suggestion)
        if (json_number(suggestion, "saving") >= WORTH_A_LINE)
            say("suggestion: %s", json_text(suggestion, "text"));
    g_autofree char *summary = ledger_word_summary(ledger);
    say("%s %s", is_finished(job) ? "finished" : "ended", summary);
}

/* Open MPI ends a job whose output nobody reads, with a status that looks like the program's. */
static bool lost_its_reader(const struct job *job)
{
    return job->ladder.quit && !job->ladder.quit_is_meant && job_output_is_closed();
}

static const char *name_ending(const struct job *job)
{
    if (is_finished(job) || is_halted(job))
        return is_halted(job) ? RUN_HALTED : RUN_FINISHED;
    if (job->ladder.quit && !lost_its_reader(job))
        return "failed";
    return is_refused(job) ? "refused" : has_given_up(job) ? "gave up" : "stopped";
}

/* Of this run alone. */
static json_t *describe_end(const struct job *job, bool resumable)
{
    const struct ledger_run *run = ledger_run(&job->cost.ledger);
    json_t *repeated =
        isnan(run->steps_repeated) ? json_null() : json_integer((json_int_t)run->steps_repeated);
    double checkpointing = run->untimed ? NAN : run->seconds.of[ACCOUNT_CHECKPOINT];
    return json_pack("{s:i, s:f, s:I, s:o, s:i, s:o, s:i, s:b, s:s, s:o}", "status",
                     job->ladder.status, "seconds", accounts_sum(&run->seconds), "checkpoints",
                     (json_int_t)run->checkpoints, "checkpoint_seconds",
                     field_put_maybe(checkpointing), "faults", run->faults, "steps_repeated",
                     repeated, "launches", job->launch.number, "resumable", resumable, "ending",
                     run->ending, "cost", field_put_accounts(run->seconds));
}

void outcome_conclude(struct job *job)
{
    const struct ladder *ladder = &job->ladder;
    bool resumable = settle_stores(job);
    nodes_stop(job); /* which may take a while, and bring last verdicts */
    if (lost_its_reader(job))
        problem_describe(&job->ladder.cause, OUTPUT_CLOSED);
    job_cost_end(job, name_ending(job), resumable);
    if (job->launch.number && !is_refused(job)) {
        warn_of_unfired(job);
        summarize(job);
    }

    json_t *fields = describe_end(job, resumable);
    g_autofree char *checkpoint = name_checkpoint(job);
    if (is_finished(job))
        journal_event(&job->journal, "job.end", fields);
    else if (is_halted(job) && resumable)
        journal_tell(&job->journal, "job.end", fields, "halted at %s", checkpoint);
    else if (is_halted(job))
        journal_tell(&job->journal, "job.end", fields, "halted before the first checkpoint");
    else
        journal_tell(&job->journal, "job.end", fields, "%s%s",
                     has_given_up(job) ? "giving up: " : "", ladder->cause.text);
    if (resumable && job->ladder.memory_lost)
        say("the stores of job %s are kept; --fresh discards them", job->name);
    else if (resumable && !is_refused(job) && !job->settings->verify)
        say_how_to_resume(job);
    if (job->named || resumable)
        job_cost_save(job);
}
