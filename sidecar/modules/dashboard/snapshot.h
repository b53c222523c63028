/*
 * What the page, the metrics and a report show: one JSON object of bounded size, whose members
 * docs/formats.md lists.
 */
#ifndef SIDECAR_MODULES_DASHBOARD_SNAPSHOT_H
#define SIDECAR_MODULES_DASHBOARD_SNAPSHOT_H

#include "sidecar/bus/message.h"

enum {
    PICTURE_FORMAT = 1,
    PICTURE_VERDICTS = 100,
    PICTURE_MARKS = 5000, /* verdicts whose time and severity are still known */
    PICTURE_EVENTS = 500,
    PICTURE_CHECKPOINTS = 400,
    PICTURE_MESSAGES = 200,
    PICTURE_MESSAGE_BYTES = 600,
};

json_t *picture_new(const char *name, double now);

void picture_add_event(json_t *picture, json_t *event);
void picture_add_message(json_t *picture, const struct message *message);
void picture_add_verdict(json_t *picture, const json_t *verdict);

/* Takes in a verdict from the history. One that is in the picture already only gains its id. */
void picture_recall_verdict(json_t *picture, const json_t *verdict);

/* As ASCII, with times to the microsecond. For free(). */
char *picture_to_text(const json_t *picture);

#endif
