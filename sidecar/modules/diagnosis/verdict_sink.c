#include "sidecar/modules/diagnosis/verdict_sink.h"

#include "common/clock.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/history.h"
#include "sidecar/util/subprocess.h"

#include <glib.h>
#include <stdio.h>

#define COMMAND_SECONDS 30.0
#define CLOSING_SECONDS 10.0 /* after which nothing new is begun */

enum {
    COMMAND_BACKLOG = 256,
    HISTORY_BACKLOG = 100000,
};

struct outbox {
    struct outbox_options options;
    struct event_base *base;
    _Atomic double closes_at; /* 0 until then */

    GQueue untold; /* verdicts as text */
    struct script *command;
    int dropped;

    GThreadPool *writer; /* of one thread, which alone touches what follows */
    struct history *history;
    bool failed;
};

static G_GNUC_PRINTF(2, 3) void warn(const struct outbox *outbox, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    outbox->options.warn(text);
}

static bool is_too_late(const struct outbox *outbox)
{
    return outbox->closes_at > 0 && clock_now() > outbox->closes_at;
}

static void store(struct outbox *outbox, const json_t *verdict)
{
    struct problem problem;
    if (!outbox->history)
        outbox->history = history_open(outbox->options.history, true, &problem);
    if (outbox->history && history_begin(outbox->history, &problem) == 0 &&
        history_add(outbox->history, verdict, &problem) >= 0 &&
        history_commit(outbox->history, &problem) == 0)
        return;
    g_clear_pointer(&outbox->history, history_close);
    if (!outbox->failed)
        warn(outbox, "a verdict is not recorded: %s", problem.text);
    outbox->failed = true;
}

static void write_out(void *data, void *context)
{
    struct outbox *outbox = context;
    json_auto_t *verdict = data;
    if (outbox->options.history && !is_too_late(outbox))
        store(outbox, verdict);
    const json_t *lead = json_array_get(json_object_get(verdict, "evidence"), 0);
    if (!outbox->options.isolate || verdict_harm(verdict) != HARM_FAULTY ||
        g_str_equal(json_text(lead, "source"), "inject"))
        return;
    g_autofree char *reason = verdict_summary(verdict);
    size_t index;
    const json_t *node;
    json_array_foreach (json_object_get(verdict, "nodes"), index, node)
        if (json_is_string(node) && !is_too_late(outbox))
            outbox->options.isolate(json_string_value(node), reason);
}

static void tell_next(struct outbox *outbox);

static void on_told(void *context, int status, const char *output)
{
    struct outbox *outbox = context;
    outbox->command = NULL;
    fputs(output, stderr);
    if (status == SCRIPT_LATE)
        warn(outbox, "--on-fault did not end within %.0f s, and was killed", COMMAND_SECONDS);
    else if (status != 0)
        warn(outbox, "--on-fault failed");
    tell_next(outbox);
}

static void tell_next(struct outbox *outbox)
{
    while (!outbox->command && outbox->untold.length && !is_too_late(outbox)) {
        g_autofree char *text = g_queue_pop_head(&outbox->untold);
        struct script_order order = {
            .command = (char *[]){"/bin/sh", "-c", (char *)outbox->options.on_fault, NULL},
            .input = text,
            .timeout = COMMAND_SECONDS,
            .done = on_told,
            .argument = outbox};
        struct problem problem;
        if (!(outbox->command = script_start(outbox->base, &order, &problem)))
            warn(outbox, "--on-fault: %s", problem.text);
    }
}

void outbox_post(struct outbox *outbox, const json_t *verdict, bool tell)
{
    if (!outbox->writer)
        outbox->writer = g_thread_pool_new(write_out, outbox, 1, TRUE, NULL);
    if (outbox->writer && g_thread_pool_unprocessed(outbox->writer) < HISTORY_BACKLOG)
        g_thread_pool_push(outbox->writer, json_deep_copy(verdict), NULL);
    if (!outbox->options.on_fault || !tell)
        return;
    if (outbox->untold.length == COMMAND_BACKLOG) {
        outbox->dropped++;
        return;
    }
    char *text = json_dumps(verdict, JSON_COMPACT | JSON_REAL_PRECISION(16));
    g_queue_push_tail(&outbox->untold, g_strconcat(text, "\n", NULL));
    free(text);
    tell_next(outbox);
}

struct outbox *outbox_new(struct event_base *base, const struct outbox_options *options)
{
    struct outbox *outbox = g_new0(struct outbox, 1);
    outbox->options = *options;
    outbox->base = base;
    return outbox;
}

void outbox_close(struct outbox *outbox)
{
    if (!outbox)
        return;
    outbox->closes_at = clock_now() + CLOSING_SECONDS;
    while (outbox->command)
        script_finish(outbox->command);
    outbox->dropped += (int)outbox->untold.length;
    if (outbox->dropped)
        warn(outbox, "--on-fault was too slow to be told of %d verdicts", outbox->dropped);
    g_queue_clear_full(&outbox->untold, g_free);
    if (outbox->writer)
        g_thread_pool_free(outbox->writer, FALSE, TRUE);
    history_close(outbox->history);
    g_free(outbox);
}
