/* However many ranks are below a place, it passes up one word of progress a tick. */
#include "common/status.h"
#include "diag/json.h"
#include "sidecar/modules/job/modules.h"

#include <glib.h>

struct summary {
    struct module *module;
    struct module_timer *timer;
    double tick;
    bool resting; /* it has reported within the last tick */

    int64_t launch;
    int64_t step, phases; /* no phases: nothing to report */
    double gap, wait;
    uint32_t repairs; /* of this launch, that have been passed on */
};

static void report(void *state)
{
    struct summary *summary = state;
    summary->resting = summary->phases != 0;
    if (!summary->phases)
        return;
    json_t *body =
        json_pack("{s:I, s:I, s:I, s:f, s:f}", "launch", (json_int_t)summary->launch, "step",
                  (json_int_t)summary->step, "phases", (json_int_t)summary->phases, "gap",
                  summary->gap, "wait", summary->wait);
    module_report(summary->module, message_new("job.progress", body));
    summary->step = summary->phases = 0;
    module_timer_start(summary->timer, summary->tick, 0);
}

/* False for a message of an earlier launch. */
static bool follow_launch(struct summary *summary, const struct message *message)
{
    int64_t launch = message_integer(message, "launch");
    if (launch > summary->launch) {
        summary->launch = launch;
        summary->step = summary->phases = summary->repairs = 0;
    }
    return launch == summary->launch;
}

static enum disposition on_progress(void *state, const struct message *message)
{
    struct summary *summary = state;
    if (!message->client && g_str_equal(message->from, module_path(summary->module)))
        return MESSAGE_PASS; /* its own summary, on the way up */
    if (follow_launch(summary, message)) {
        summary->step = MAX(summary->step, message_integer(message, "step"));
        summary->gap = MAX(summary->gap, message_number(message, "gap"));
        summary->wait = MAX(summary->wait, message_number(message, "wait"));
        summary->phases |= message_integer(message, "phases");
        if (!summary->resting)
            report(summary);
    }
    return MESSAGE_HANDLED;
}

/* Every survivor announces a repair. The first will do. */
static enum disposition on_note(void *state, const struct message *message)
{
    struct summary *summary = state;
    const struct status_note *note = message->payload;
    if (message->payload_size != sizeof *note || note->kind != NOTE_REPAIRING)
        return MESSAGE_PASS;
    if (!follow_launch(summary, message) || note->generation.epoch < summary->repairs)
        return MESSAGE_HANDLED;
    summary->repairs = note->generation.epoch + 1;
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem)
{
    (void)problem;
    if (!module_config(module))
        return NULL;
    struct summary *summary = g_new0(struct summary, 1);
    summary->module = module;
    summary->timer = module_timer_new(module, report);
    summary->tick = json_number(module_config(module), "tick");
    module_subscribe(module, module_level(module) == LEVEL_NODE ? "rank.progress" : "job.progress",
                     on_progress);
    module_subscribe(module, "rank.note", on_note);
    return summary;
}

const struct module_type summary_module = {MODULE_ABI, "summary", LEVEL_NODE | LEVEL_GROUP, start,
                                           g_free};
