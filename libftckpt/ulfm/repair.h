/* The loop of ftckpt_run: run the body, and after each fault repair the job and run it again. */
#ifndef LIBFTCKPT_ULFM_REPAIR_H
#define LIBFTCKPT_ULFM_REPAIR_H

#include "libftckpt/checkpoint/session.h"

struct body {
    ftckpt_body_f run;
    void *arg;
    void (*leave)(void); /* NULL for longjmp */
};

/* Begins the session, and returns the body's status or an error. Call session_end afterwards. */
int repair_run_body(struct session *session, MPI_Comm comm, struct body body);

#endif
