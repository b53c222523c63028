#include "sidecar/rank/reporter.h"

#include "common/clock.h"
#include "common/relaunch.h"
#include "sidecar/util/procfs.h"
#include "sidecar/util/spinning.h"

#include <math.h>
#include <stdio.h>

#define LOOK_SECONDS 0.25
#define REPAIR_SLACK_BYTES (128 << 20)
#define FOR_EVER 1e12 /* JSON has no infinity */

enum {
    /* Further commits are folded, so that a job that checkpoints every step floods nobody. */
    COMMITS_PER_TICK = 256,
};

/* For what is not tried again. The queue is full only if the daemon has been away for long. */
static void report(const struct reporter *reporter, struct message *message, const char *what)
{
    if (client_send(reporter->client, NULL, message) < 0)
        fprintf(stderr, "ftckpt-sidecar: process %d cannot send its %s to ftrun\n",
                reporter->process, what);
}

static struct message *encode_note(const struct reporter *reporter, const struct status_note *note,
                                   int count)
{
    struct message *message = rank_note_encode(&(struct rank_note){
        .count = count, .launch = reporter->launch, .process = reporter->process});
    return message_attach(message, note, sizeof *note);
}

static void send_commits(struct reporter *reporter)
{
    if (reporter->commits &&
        client_send(reporter->client, NULL,
                    encode_note(reporter, &reporter->commit, reporter->commits)) == 0)
        reporter->commits = 0;
}

static int current_rank(const struct reporter *reporter)
{
    const struct status_page *page = reporter->child->page;
    return page->phase == PHASE_LAUNCHED ? reporter->process : page->rank;
}

static void observe(struct reporter *reporter)
{
    struct status_page *page = reporter->child->page;
    struct activity_watch *watch = &reporter->watch;
    double now = clock_now(), before = reporter->still;
    /* Time for which the whole job was suspended does not count. */
    double elapsed = fmin(now - reporter->looked_at, fmax(2 * reporter->tick, LOOK_SECONDS));
    reporter->looked_at = now;
    reporter->still += elapsed;

    uint32_t phase = page->phase;
    uint64_t beats = page->beats;
    if (phase == reporter->phase && beats == reporter->beats) {
        activity_look(watch, page, child_rank_pid(reporter->child), elapsed);
        if (phase == PHASE_SETTING_UP && !reporter->has_stepped &&
            watch->activity == ACTIVITY_IN_MPI)
            reporter->wait = fmax(reporter->wait, watch->lasted);
        return;
    }
    if (reporter->phase == PHASE_COMPUTING && before > reporter->gap)
        reporter->gap = reporter->still;
    reporter->has_stepped |= phase == PHASE_COMPUTING || phase == PHASE_REPAIRING;
    reporter->phase = phase;
    reporter->beats = beats;
    reporter->still = 0;
    reporter->unreported = true;
    activity_reset(watch, page);
}

static void send_progress(struct reporter *reporter)
{
    uint32_t epoch = reporter->child->page->epoch; /* before the step, which is then no older */
    struct rank_progress progress = {.epoch = epoch,
                                     .age = reporter->still,
                                     .rank = current_rank(reporter),
                                     .pid = child_rank_pid(reporter->child),
                                     .step = reporter->child->page->step,
                                     .phases = 1 << (reporter->phase & 15),
                                     .gap = reporter->gap,
                                     .wait = reporter->wait,
                                     .launch = reporter->launch,
                                     .process = reporter->process};
    reporter->unreported = client_send(reporter->client, NULL, rank_progress_encode(&progress)) < 0;
}

/*
 * Gathering the survivors needs next to no memory. If Open MPI takes a huge number for a
 * communicator's id (see ompi_pause_draining), it grows its table until the node has none left. So
 * a survivor that has doubled ends the repair.
 */
static void check_repair_memory(struct reporter *reporter)
{
    if (reporter->phase != PHASE_REPAIRING) {
        reporter->repair_limit = 0;
        return;
    }
    uint64_t resident = process_resident_bytes(child_rank_pid(reporter->child));
    if (reporter->repair_limit == 0)
        reporter->repair_limit = 2 * resident + REPAIR_SLACK_BYTES;
    if (resident <= reporter->repair_limit)
        return;
    struct status_note note = {.kind = NOTE_RELAUNCH, .code = RELAUNCH_REPAIR_FAILED};
    problem_describe(&note.text, "the repair has failed: a survivor's memory has grown to %d MiB",
                     (int)(resident >> 20));
    if (client_send(reporter->client, NULL, encode_note(reporter, &note, 1)) == 0)
        reporter->repair_limit = UINT64_MAX;
}

double reporter_sample(struct reporter *reporter)
{
    observe(reporter);
    check_repair_memory(reporter);
    double now = clock_now();
    if (now >= reporter->reported_at + reporter->tick && client_connected(reporter->client)) {
        reporter->commits_this_tick = 0;
        send_commits(reporter);
        if (reporter->unreported) {
            reporter->reported_at = now;
            send_progress(reporter);
        }
    }
    /* Often at first, to find a failed repair soon; then seldom, to cost a long step nothing. */
    return now + fmin(reporter->tick, fmax(LOOK_SECONDS, reporter->still / 16));
}

void reporter_forward_notes(struct reporter *reporter)
{
    struct status_note note;
    while (read(reporter->child->notes, &note, sizeof note) == sizeof note) {
        if (note.kind == NOTE_CLAIMED) {
            child_follow_rank(reporter->child);
            /* MPICH kills sidecars without warning, and the daemon must then end the rank. */
            struct rank_wrapped rank = {.pid = reporter->child->wrapped};
            if (rank.pid)
                report(reporter, rank_wrapped_encode(&rank), "process id");
            continue;
        }
        if (note.kind == NOTE_COMMITTED) {
            reporter->commit = note;
            reporter->commits++;
            if (client_connected(reporter->client) &&
                reporter->commits_this_tick++ < COMMITS_PER_TICK)
                send_commits(reporter);
            continue;
        }
        if (note.kind == NOTE_REPAIRING)
            reporter->still = 0; /* waiting for a rank that hung was no step */
        send_commits(reporter);
        report(reporter, encode_note(reporter, &note, 1), "note");
    }
}

void reporter_answer_survey(struct reporter *reporter, const struct job_survey *survey)
{
    struct activity_watch *watch = &reporter->watch;
    observe(reporter);
    if (watch->activity == ACTIVITY_UNKNOWN && survey->deserted &&
        process_spins_in_mpi(child_rank_pid(reporter->child))) {
        watch->activity = ACTIVITY_IN_MPI;
        watch->lasted = reporter->still;
    }
    reporter_forward_notes(reporter); /* ftrun must know all that led to this phase */
    struct rank_evidence evidence = {
        .survey = survey->survey,
        .phase = (int)reporter->phase,
        .activity = watch->activity,
        .still = reporter->still,
        .quiet = watch->quiet,
        .lasted = watch->lasted,
        .expected = fmin(reporter->child->page->expected, FOR_EVER),
        .resident = (double)process_resident_bytes(child_rank_pid(reporter->child)),
        .call = watch->call,
        .launch = reporter->launch,
        .process = reporter->process};
    report(reporter, rank_evidence_encode(&evidence), "activity");
}

void reporter_send_exit(struct reporter *reporter, enum ending ending, int code)
{
    const struct status_page *page = reporter->child->page;
    char committed[GENERATION_TEXT_SIZE];
    reporter_forward_notes(reporter);
    send_commits(reporter);
    double age =
        page->beats == reporter->beats ? reporter->still + clock_now() - reporter->looked_at : 0;
    struct rank_exit ended = {.ending = ending,
                              .age = age,
                              .code = code,
                              .rank = current_rank(reporter),
                              .phase = (int)page->phase,
                              .step = page->step,
                              .committed = generation_format(page->committed, committed),
                              .committed_step = page->committed_step,
                              .meant = page->exiting != 0,
                              .launch = reporter->launch,
                              .process = reporter->process};
    report(reporter, rank_exit_encode(&ended), "exit");
}
