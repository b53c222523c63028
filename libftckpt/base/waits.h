/* Shows the sidecar when a thread waits in MPI, and whether anything comes of it. */
#ifndef LIBFTCKPT_BASE_WAITS_H
#define LIBFTCKPT_BASE_WAITS_H

#include "common/status.h"

#include <stdbool.h>

/* Padded, so that copying it costs two moves. */
struct call_name {
    char text[STATUS_CALL_SIZE];
};

enum wait_result {
    WAIT_NOTHING, /* the call only started something */
    WAIT_POLLED,  /* a test or probe found nothing */
    WAIT_COMPLETED
};

void wait_begin(const struct call_name *name);
void wait_end(enum wait_result result);

/* The same for a call that the library makes for itself. */
void wait_begin_own(void);

#endif
