#include "sidecar/rank/reporter.h"

#include "common/clock.h"
#include "sidecar/rank/activity.h"

enum {
    /* Further commits are folded, so that a job that checkpoints every step floods nobody. */
    COMMITS_PER_TICK = 256,
    /* Less than this between two surveys is MPI's own chatter. */
    WORKING_BYTES = 4096,
};

static struct message *compose(const struct reporter *reporter, const char *type, json_t *body)
{
    json_object_set_new(body, "launch", json_integer(reporter->launch));
    json_object_set_new(body, "process", json_integer(reporter->process));
    return message_new(type, body);
}

static int send_note(const struct reporter *reporter, const struct status_note *note, int count)
{
    struct message *message = compose(reporter, "rank.note", json_pack("{s:i}", "count", count));
    return client_send(reporter->client, NULL, message_attach(message, note, sizeof *note));
}

static void send_commits(struct reporter *reporter)
{
    if (reporter->commits && send_note(reporter, &reporter->commit, reporter->commits) == 0)
        reporter->commits = 0;
}

static int current_rank(const struct reporter *reporter)
{
    const struct status_page *page = reporter->child->page;
    return page->phase == PHASE_LAUNCHED ? reporter->process : page->rank;
}

static void observe(struct reporter *reporter)
{
    const struct status_page *page = reporter->child->page;
    double now = clock_now(), elapsed = now - reporter->sampled_at;
    reporter->sampled_at = now;
    /* Time for which the whole job was suspended does not count. */
    reporter->still += elapsed < 2 * reporter->tick ? elapsed : 2 * reporter->tick;

    uint32_t phase = page->phase;
    uint64_t beats = page->beats;
    if (phase == reporter->phase && beats == reporter->beats)
        return;
    if (reporter->phase == PHASE_COMPUTING && reporter->still - elapsed > reporter->gap)
        reporter->gap = reporter->still;
    reporter->phase = phase;
    reporter->beats = beats;
    reporter->still = 0;
    reporter->traffic = 0;
    reporter->unreported = true;
}

void reporter_sample(struct reporter *reporter)
{
    observe(reporter);
    reporter->commits_this_tick = 0;
    if (!client_connected(reporter->client))
        return;
    send_commits(reporter);
    if (!reporter->unreported)
        return;
    json_t *body =
        json_pack("{s:i, s:i, s:I, s:i, s:f}", "rank", current_rank(reporter), "pid",
                  child_rank_pid(reporter->child), "step", (json_int_t)reporter->child->page->step,
                  "phases", 1 << (reporter->phase & 15), "gap", reporter->gap);
    reporter->unreported =
        client_send(reporter->client, NULL, compose(reporter, "rank.progress", body)) < 0;
}

void reporter_forward_notes(struct reporter *reporter)
{
    struct status_note note;
    while (child_read_note(reporter->child, &note)) {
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
        send_note(reporter, &note, 1);
    }
}

static enum activity examine(struct reporter *reporter, bool closely)
{
    pid_t pid = child_rank_pid(reporter->child);
    uint64_t before = reporter->traffic ? reporter->traffic : process_traffic(pid);
    enum activity activity = process_state(pid) == 'T' ? ACTIVITY_STOPPED
                             : closely                 ? activity_examine(pid)
                                                       : ACTIVITY_UNKNOWN;
    reporter->traffic = process_traffic(pid);
    if (activity != ACTIVITY_STOPPED && reporter->traffic >= before + WORKING_BYTES)
        return ACTIVITY_WORKING;
    return activity;
}

void reporter_answer_survey(struct reporter *reporter, const struct message *survey)
{
    enum activity activity = examine(reporter, message_flag(survey, "closely"));
    observe(reporter);
    json_t *body =
        json_pack("{s:I, s:i, s:f, s:i}", "survey", (json_int_t)message_integer(survey, "survey"),
                  "phase", (int)reporter->phase, "still", reporter->still, "activity", activity);
    client_send(reporter->client, NULL, compose(reporter, "rank.evidence", body));
}

void reporter_send_exit(struct reporter *reporter, enum ending ending, int code)
{
    const struct status_page *page = reporter->child->page;
    char committed[GENERATION_TEXT_SIZE];
    reporter_forward_notes(reporter);
    send_commits(reporter);
    json_t *body = json_pack("{s:i, s:i, s:i, s:i, s:I, s:s, s:I, s:b}", "ending", ending, "code",
                             code, "rank", current_rank(reporter), "phase", (int)page->phase,
                             "step", (json_int_t)page->step, "committed",
                             generation_format(page->committed, committed), "committed_step",
                             (json_int_t)page->committed_step, "meant", page->exiting != 0);
    client_send(reporter->client, NULL, compose(reporter, "rank.exit", body));
}
