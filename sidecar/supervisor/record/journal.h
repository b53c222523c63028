/* What ftrun says: lines on stderr for people, and the events file for programs. */
#ifndef SIDECAR_SUPERVISOR_RECORD_JOURNAL_H
#define SIDECAR_SUPERVISOR_RECORD_JOURNAL_H

#include "common/problem.h"

#include <jansson.h>

struct journal {
    int fd;                                        /* -1 without an events file */
    void (*listen)(void *listener, json_t *event); /* may be NULL */
    void *listener;
};

/* `path` may be NULL. */
int journal_open(struct journal *journal, const char *path, struct problem *problem);
void journal_close(struct journal *journal);

/* Takes over `fields`, which may be NULL. */
void journal_event(struct journal *journal, const char *event, json_t *fields);

/* Both a line and an event, which has the line as its "text". */
void journal_tell(struct journal *journal, const char *event, json_t *fields, const char *format,
                  ...) __attribute__((format(printf, 4, 5)));

void say(const char *format, ...) __attribute__((format(printf, 1, 2)));

#endif
