/* The link to this rank's sidecar; see common/status.h. Without ftrun, nobody listens. */
#ifndef LIBFTCKPT_BASE_SIDECAR_H
#define LIBFTCKPT_BASE_SIDECAR_H

#include "common/status.h"

#include <stdbool.h>

/* What ftrun says of the job's past. Zero where it says nothing. */
struct launch_info {
    uint64_t min_run;         /* checkpoints of lower runs belong to an earlier job of this name */
    struct generation commit; /* the last that ftrun was told of */
    struct generation avoid;  /* the job keeps crashing after it resumes from this one */
    int faults;
    double seconds; /* that earlier launches ran */
    int parity_ranks;
    const char *domain;
};

extern struct status_page *sidecar_page;

/* Finds the sidecar, if there is one. May be called again. */
int sidecar_attach(struct launch_info *launch, struct problem *problem);
bool sidecar_is_present(void);

/* Says that this process is the rank. Others under the same sidecar may load the library too. */
void sidecar_claim(void);

void sidecar_enter(enum status_phase phase);
void sidecar_beat(void);

/* This step and the next may each take so long. */
void sidecar_expect(double seconds);
void sidecar_end_step(void);

void sidecar_send(struct status_note note);

/* A sentence for the user: through ftrun if it is there, else straight to stderr. */
void sidecar_say(enum status_note_kind kind, int code, const char *format, ...)
    __attribute__((format(printf, 3, 4)));

/* One line on stderr, with control characters made harmless. */
void sidecar_print(const char *text);

/* Gives ftrun time to kill this rank, so that the application never sees the error. */
void sidecar_await_relaunch(void);

#endif
