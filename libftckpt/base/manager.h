/* The library's side of common/status.h. Without ftrun, all of it works and nobody listens. */
#ifndef LIBFTCKPT_BASE_MANAGER_H
#define LIBFTCKPT_BASE_MANAGER_H

#include "common/status.h"

#include <stdbool.h>

/* What ftrun says of the job's past. Zero where it says nothing. */
struct launch {
    uint64_t born;
    struct generation commit, avoid;
    int faults;
    double seconds;
    int keepers;
    const char *domain;
};

extern struct status_page *manager_page;

/* Finds the sidecar, if there is one. May be called again. */
int manager_attach(struct launch *launch, struct problem *problem);
bool manager_is_present(void);

/* Says that this process is the rank. Others under the same sidecar may load the library too. */
void manager_claim(void);

void manager_enter(enum status_phase phase);
void manager_beat(void);

/* This step and the next may each take so long. */
void manager_expect(double seconds);
void manager_end_step(void);

void manager_send(struct status_note note);

/* A sentence for the user: through ftrun if it is there, else straight to stderr. */
void manager_say(enum status_note_kind kind, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One line on stderr, with control characters made harmless. */
void manager_print(const char *text);

/* Gives ftrun time to kill this rank, so that the application never sees the error. */
void manager_await_relaunch(void);

#endif
