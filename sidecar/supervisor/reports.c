#include "sidecar/supervisor/reports.h"

#include "common/clock.h"
#include "common/relaunch.h"
#include "common/status.h"
#include "diag/json.h"
#include "sidecar/messages/job.h"
#include "sidecar/supervisor/job.h"

#include <inttypes.h>
#include <signal.h>
#include <sysexits.h>

#define RECORD_SECONDS 1.0

struct rank_process *reports_find_process(struct job *job, const char *host, int launch_number,
                                          int index)
{
    struct launch *launch = &job->launch;
    if (launch_number != launch->number || index < 0 || index >= launch->count)
        return NULL;
    launch->heard = true;
    const struct host *sender = hosts_find(&job->hosts, host);
    if (sender)
        launch->processes[index].host = sender->index; /* mpirun may have mapped it */
    return &launch->processes[index];
}

char *reports_name_process(const struct job *job, const struct rank_process *process)
{
    g_autofree char *who = process->rank == STATUS_SPARE
                               ? g_strdup("a spare")
                               : g_strdup_printf("rank %d", process->rank);
    if (hosts_count(&job->hosts) == 1)
        return g_steal_pointer(&who);
    return g_strdup_printf("%s on %s", who, hosts_at(&job->hosts, process->host)->name);
}

static json_t *describe_generation(struct generation generation, int64_t step)
{
    char text[GENERATION_TEXT_SIZE];
    if (!generation_exists(generation))
        return json_object();
    return json_pack("{s:I, s:s}", "step", (json_int_t)step, "generation",
                     generation_format(generation, text));
}

static void learn_commit(struct job *job, struct generation generation, int64_t step)
{
    if (generation_compare(generation, job->record.commit) <= 0)
        return;
    bool first = !generation_exists(job->record.commit);
    job->record.commit = generation;
    job->record.step = step;
    job->step = MAX(job->step, step);
    job_decide(job, (struct ladder_input){
                        .event = ON_COMMIT, .number = step, .session = generation.session});
    durable_committed(job);
    if (first || clock_now() > job->record_saved_at + RECORD_SECONDS) {
        record_save(&job->record);
        job->record_saved_at = clock_now();
    }
}

static void on_committed(struct job *job, const struct status_note *note, int64_t count)
{
    json_t *fields = describe_generation(note->generation, note->step);
    json_object_update_new(fields, json_pack("{s:f, s:I, s:I}", "seconds", note->seconds, "bytes",
                                             (json_int_t)note->bytes, "count", (json_int_t)count));
    job->tally.checkpoints += count;
    job->tally.checkpoint_seconds += note->seconds * (double)count;
    job->tally.last_checkpoint_seconds = note->seconds;
    job->tally.last_checkpoint_at = clock_now();
    if (!record_is_accepted(&job->record)) {
        record_accept(&job->record);
        job->record_saved_at = 0;
    }
    /* An earlier session that runs again is no news for the record. */
    if (note->generation.session < job->record.commit.session)
        job_decide(job, (struct ladder_input){.event = ON_COMMIT,
                                              .number = note->step,
                                              .session = note->generation.session});
    learn_commit(job, note->generation, note->step);
    journal_event(&job->journal, "checkpoint", fields);
}

static void on_ready(struct job *job, const struct status_note *note)
{
    bool restored = generation_exists(note->generation);
    int64_t step = restored ? note->step : 0;
    g_autofree char *origin =
        restored ? g_strdup_printf("step %" PRId64 "%s%s", step,
                                   *note->text.text ? "; rebuilt " : "", note->text.text)
                 : g_strdup("the start, as there is no checkpoint yet");
    json_t *fields = describe_generation(note->generation, step);
    json_object_set_new(fields, "rebuilt", json_from_text(note->text.text));

    bool replay = note->generation.session < job->record.commit.session;
    if (note->code || (job->launch.number > 1 && !job->launch.ready)) {
        double seconds = job->fault_at > 0 ? clock_now() - job->fault_at : note->seconds;
        const char *rung = note->code                                           ? "in-job"
                           : job->durable.insisted_launch == job->launch.number ? "durable"
                                                                                : "relaunch";
        json_object_update_new(fields, json_pack("{s:s, s:f}", "rung", rung, "seconds", seconds));
        journal_tell(&job->journal, "recovery", fields, "recovered %s in %.0f ms, from %s",
                     note->code ? "in the job" : "by relaunch", seconds * 1e3, origin);
    } else if (restored) {
        journal_tell(&job->journal, "resume", fields, "resuming from %s", origin);
    } else {
        journal_event(&job->journal, "ready", fields);
    }
    if (note->generation.session == job->session && (note->code || job->launch.number > 1))
        job->tally.steps_repeated += MAX(job->step - step, 0);
    if (!job->has_begun)
        job->began_fresh = !restored && !replay && note->generation.session == 0;
    job->has_begun = job->launch.ready = true;
    if (note->origin)
        job->record.origin = note->origin;
    if (job->began_fresh && !record_is_accepted(&job->record)) {
        record_accept(&job->record);
        record_save(&job->record);
    }
    job->fault_at = 0;
    job->summary.repairs += note->code != 0;
    if (restored)
        learn_commit(job, note->generation, step);
    job->session = note->generation.session;
    job->step = step;
    if (!note->code)
        job->launch.epoch = 0;
    for (int i = 0; i < hosts_count(&job->hosts); i++) {
        struct host *host = hosts_at(&job->hosts, i);
        host->holds_stores = false;
    }
    for (int i = 0; i < job->launch.count; i++)
        hosts_at(&job->hosts, job->launch.processes[i].host)->holds_stores = true;
    watchdog_ready(job, step);
    job_decide(job, (struct ladder_input){.event = note->code ? ON_REPAIRED : ON_READY});
}

static void on_injected(struct job *job, struct rank_process *process,
                        const struct status_note *note)
{
    char spec[INJECT_TEXT_SIZE];
    const struct injection *injection = injections_fire(&job->injections, note->code);
    process->injected = true;
    if (!injection)
        return;
    inject_format(injection, spec);
    g_ptr_array_add(job->record.fired, g_strdup(spec));
    record_save(&job->record);
    journal_tell(&job->journal, "inject", json_pack("{s:s}", "spec", spec), "injecting %s", spec);
}

static void on_protection(struct job *job, const struct status_note *note)
{
    if (g_str_equal(job->protection.text, note->text.text))
        return;
    job->protection = note->text;
    journal_tell(&job->journal, "protection", json_pack("{s:i}", "losses", note->code), "%s",
                 note->text.text);
}

static void on_promoted(struct job *job, struct rank_process *process, int rank)
{
    process->rank = rank;
    if (rank >= 0 && rank < job->placement.workers)
        job->placement.host_of[rank] = process->host;
    journal_event(
        &job->journal, "spare",
        json_pack("{s:i, s:s}", "rank", rank, "host", hosts_at(&job->hosts, process->host)->name));
}

static void on_aborted(struct job *job, const struct rank_process *process, int code)
{
    g_autofree char *who = reports_name_process(job, process);
    g_autofree char *cause = g_strdup_printf("%s called MPI_Abort with status %d", who, code);
    job_decide(job, (struct ladder_input){
                        .event = ON_QUIT, .number = code, .cause = cause, .meant = true});
}

static void on_relaunch_asked(struct job *job, enum relaunch_reason reason, const char *why)
{
    static const enum ladder_event events[] = {[RELAUNCH_THIS_TIME] = ON_REPAIR_REFUSED,
                                               [RELAUNCH_REPAIR_FAILED] = ON_REPAIR_FAILED,
                                               [RELAUNCH_WITHOUT_SPARES] = ON_SPARES_REFUSED};
    if (job->ladder.state >= LADDER_SETTLING || reason >= G_N_ELEMENTS(events))
        return;
    if (job->fault_at == 0)
        job->fault_at = clock_now();
    journal_tell(&job->journal, "notice", NULL, "%s", why);
    job_decide(job, (struct ladder_input){.event = events[reason], .cause = why, .told = true});
}

static void on_refused(struct job *job, const struct status_note *note)
{
    enum ladder_event event = note->kind == NOTE_LOST             ? ON_MEMORY_LOST
                              : ladder_is_repairing(&job->ladder) ? ON_REPAIR_FAILED
                                                                  : ON_REFUSED;
    job_decide(
        job, (struct ladder_input){.event = event,
                                   .number = note->kind == NOTE_MISUSED ? EX_USAGE : EX_UNAVAILABLE,
                                   .cause = note->text.text});
}

static enum disposition on_note(void *state, const struct message *message)
{
    struct job *job = state;
    struct rank_note report;
    struct status_note note;
    if (!rank_note_decode(message, &report) ||
        (message->payload_size != sizeof note && !codec_refuse()))
        return MESSAGE_HANDLED;
    struct rank_process *process =
        reports_find_process(job, message->host, report.launch, report.process);
    if (!process)
        return MESSAGE_HANDLED;
    memcpy(&note, message->payload, sizeof note);
    note.text.text[sizeof note.text.text - 1] = '\0';

    switch (note.kind) {
    case NOTE_NOTICE:
        journal_tell(&job->journal, "notice", NULL, "%s", note.text.text);
        break;
    case NOTE_PROTECTION:
        on_protection(job, &note);
        break;
    case NOTE_REPAIRING:
        job->launch.repaired = true;
        if (note.generation.epoch >= job->launch.epoch)
            job_decide(job, (struct ladder_input){.event = ON_REPAIR});
        job->launch.epoch = MAX(job->launch.epoch, note.generation.epoch + 1);
        break;
    case NOTE_PROMOTED:
        on_promoted(job, process, note.rank);
        break;
    case NOTE_READY:
        on_ready(job, &note);
        break;
    case NOTE_COMMITTED:
        on_committed(job, &note, report.count);
        break;
    case NOTE_NOT_STORED:
        journal_tell(&job->journal, "checkpoint.failed",
                     json_pack("{s:I}", "step", (json_int_t)note.step), "warning: %s",
                     note.text.text);
        break;
    case NOTE_INJECTED:
        on_injected(job, process, &note);
        break;
    case NOTE_RELAUNCH:
        on_relaunch_asked(job, (enum relaunch_reason)note.code, note.text.text);
        break;
    case NOTE_MISUSED:
    case NOTE_LOST:
    case NOTE_FAILED:
        on_refused(job, &note);
        break;
    case NOTE_HALTED:
        learn_commit(job, note.generation, note.step);
        job_decide(job, (struct ladder_input){.event = ON_HALTED});
        break;
    case NOTE_ABORTED:
        on_aborted(job, process, note.code);
        break;
    default:
        break;
    }
    return MESSAGE_HANDLED;
}

/* Every death of a rank comes through here. `number` is its signal, or 0 if its sidecar was killed.
 */
static void on_death(struct job *job, const struct rank_process *process, int number,
                     const struct rank_exit *exit)
{
    int64_t phase = number ? exit->phase : job->ladder.has_run ? PHASE_COMPUTING : PHASE_LAUNCHED;
    int64_t step = exit->step;
    bool spare = process->rank == STATUS_SPARE;
    if (job->ladder.state == LADDER_LEAVING || (spare && phase == PHASE_FINISHED) ||
        (job->ladder.state == LADDER_OVER && !process->injected))
        return;

    g_autofree char *who = reports_name_process(job, process);
    GString *cause = g_string_new(who);
    if (process->hung)
        g_string_append(cause, " hung, and was killed");
    else if (number && sigabbrev_np(number))
        g_string_append_printf(cause, " died of SIG%s", sigabbrev_np(number));
    else if (number)
        g_string_append(cause, " died");
    else
        g_string_append(cause, " was killed along with its sidecar");
    /* A survivor that crashes may well have been harmed by the repair. */
    bool in_repair =
        signal_is_crash(number) && !process->injected && ladder_is_repairing(&job->ladder);
    if (in_repair)
        g_string_append(cause, job->ladder.on_trial ? " after the repair" : " during the repair");
    else if (number && !spare && (phase == PHASE_COMPUTING || phase == PHASE_CHECKPOINTING))
        g_string_append_printf(cause, " at step %" PRId64, step);

    bool repairable = job->placement.spares && phase != PHASE_LAUNCHED && phase != PHASE_FINISHED;
    struct ladder_input input = {.event = in_repair     ? ON_REPAIR_FAILED
                                          : !repairable ? ON_BROKEN
                                          : spare       ? ON_SPARE_LOST
                                                        : ON_WORKER_LOST,
                                 .own_fault = !process->injected && !in_repair &&
                                              (process->hung || signal_is_crash(number)) &&
                                              phase != PHASE_LAUNCHED,
                                 .cause = cause->str};
    job->launch.repaired |= repairable;
    job_fault(job,
              spare           ? "spare"
              : process->hung ? "hang"
                              : "rank",
              json_pack("{s:i, s:s, s:i, s:I, s:b}", "rank", process->rank, "host",
                        hosts_at(&job->hosts, process->host)->name, "signal", number, "step",
                        (json_int_t)step, "injected", process->injected),
              input);
    g_string_free(cause, TRUE);
}

static void on_own_exit(struct job *job, const struct rank_process *process, int status,
                        const struct rank_exit *exit)
{
    struct launch *launch = &job->launch;
    int64_t phase = exit->phase;
    bool meant = exit->meant;
    if (status != 0) {
        g_autofree char *who = reports_name_process(job, process);
        g_autofree char *cause = g_strdup_printf("%s exited with status %d", who, status);
        launch->quit_after_finalize |= phase == PHASE_FINISHED;
        job_decide(job, (struct ladder_input){
                            .event = ON_QUIT, .number = status, .cause = cause, .meant = meant});
    } else if (phase != PHASE_FINISHED && job->ladder.on_trial) {
        g_autofree char *who = reports_name_process(job, process);
        g_autofree char *cause = g_strdup_printf("%s exited in the middle of the job", who);
        job_decide(job, (struct ladder_input){.event = ON_REPAIR_FAILED, .cause = cause});
    } else if (process->rank >= 0 && process->rank < job->placement.workers) {
        if (phase != PHASE_FINISHED && !launch->deserter)
            launch->deserter = process;
        if (++launch->workers_done == job->placement.workers)
            job_decide(job, (struct ladder_input){.event = ON_WORKERS_DONE});
    }
}

static void on_outside_end(struct job *job, const struct rank_process *process, enum ending ending,
                           bool first_on_host)
{
    struct launch *launch = &job->launch;
    bool earlier =
        first_on_host && (launch->first_dismissed ? launch->first_dismissed->host == process->host
                                                  : launch->mpirun_saw_a_kill);
    if (!launch->first_dismissed)
        launch->first_dismissed = process;
    g_autofree char *who = reports_name_process(job, process);
    g_autofree char *cause =
        g_strdup_printf("%s %s", who,
                        ending == ENDING_ORPHANED    ? "lost the mpirun process that had started it"
                        : ending == ENDING_VANISHED  ? "was killed along with its sidecar"
                        : ending == ENDING_SIGNALLED ? "died of SIGPIPE"
                        : ending == ENDING_EXITED    ? "lost its connection to another rank"
                                                     : "was ended from outside the job");
    if (ending != ENDING_ORPHANED)
        job_decide(
            job, (struct ladder_input){.event = ON_DISMISSED, .cause = cause, .earlier = earlier});
    else if (job->ladder.state < LADDER_LEAVING && !job->ladder.quit)
        job_fault(job, "launch", NULL, (struct ladder_input){.event = ON_BROKEN, .cause = cause});
}

static enum disposition on_exit_report(void *state, const struct message *message)
{
    struct job *job = state;
    struct rank_exit report;
    if (!rank_exit_decode(message, &report))
        return MESSAGE_HANDLED;
    struct rank_process *process =
        reports_find_process(job, message->host, report.launch, report.process);
    if (!process || process->ended)
        return MESSAGE_HANDLED;
    advisor_note_exit(job->advice.advisor, message);
    process->ended = true;
    job->launch.ended++;
    job->launch.last_exit_at = clock_now();

    struct generation committed;
    if (report.committed && generation_parse(report.committed, &committed))
        learn_commit(job, committed, report.committed_step);
    if (report.phase != PHASE_LAUNCHED)
        process->rank = report.rank;
    job->step = MAX(job->step, report.step);

    enum ending ending = report.ending;
    int code = report.code;
    /* Without ULFM, these two are most likely what follows from another rank's end. */
    bool in_doubt = ending == ENDING_VANISHED || code == SIGPIPE;
    bool died = ending == ENDING_VANISHED || ending == ENDING_SIGNALLED;
    bool cut_off = !report.meant && launch_lost_a_connection(job, code);
    if (ending == ENDING_EXITED && !cut_off)
        on_own_exit(job, process, code, &report);
    else if (died && (!in_doubt || job->placement.spares))
        on_death(job, process, code, &report);
    else
        on_outside_end(job, process, ending, report.first);
    return MESSAGE_HANDLED;
}

void reports_subscribe(struct module *module)
{
    module_subscribe(module, "rank.note", on_note);
    module_subscribe(module, "rank.exit", on_exit_report);
}
