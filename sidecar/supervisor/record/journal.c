#include "sidecar/supervisor/record/journal.h"

#include "common/clock.h"
#include "diag/text.h"
#include "sidecar/util/json.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <unistd.h>

int journal_open(struct journal *journal, const char *path, struct problem *problem)
{
    journal->fd = path ? open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666) : -1;
    if (path && journal->fd < 0)
        return problem_set(problem, "--events: cannot open %s: %s", path, g_strerror(errno));
    return 0;
}

void journal_close(struct journal *journal)
{
    if (journal->fd >= 0)
        close(journal->fd);
    journal->fd = -1;
}

void journal_event(struct journal *journal, const char *event, json_t *fields)
{
    json_auto_t *entry = json_pack("{s:f, s:s}", "time", clock_wall(), "event", event);
    json_object_update_new(entry, fields);
    if (journal->listen)
        journal->listen(journal->listener, entry);
    if (journal->fd < 0)
        return;
    g_autofree char *text = json_dumps(entry, JSON_COMPACT | JSON_REAL_PRECISION(16));
    if (dprintf(journal->fd, "%s\n", text) < 0) {
        say("warning: no more events are written: %s", g_strerror(errno));
        journal_close(journal);
    }
}

void say(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fprintf(stderr, "ftrun: %s\n", text_make_printable(text));
}

void journal_tell(struct journal *journal, const char *event, json_t *fields, const char *format,
                  ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    fields = fields ? fields : json_object();
    json_object_set_new(fields, "text", json_from_text(text));
    journal_event(journal, event, fields);
    say("%s", text);
}
