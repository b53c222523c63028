/* The processes that run no body: spares wait for a meeting, parity keepers follow the workers. */
#ifndef LIBFTCKPT_CHECKPOINT_STANDBY_H
#define LIBFTCKPT_CHECKPOINT_STANDBY_H

#include "libftckpt/checkpoint/session.h"

struct command {
    enum {
        COMMAND_CHECKPOINT,
        COMMAND_CHOOSE_AGAIN,
        COMMAND_FINISH
    } kind;
    int64_t step;
    struct generation ceiling;
};

/* For the workers, before each collective call of the whole team. */
void standby_tell_keepers(struct session *session, struct command command);

/* Tells the spares how much memory to keep warm: as much as the first worker uses. */
void standby_tell_spares(struct session *session);

/* Returns when the workers finish, or with a fault. */
int standby_keep_parity(struct session *session);

/* Returns when a meeting is due. */
void standby_wait_as_spare(struct session *session);

#endif
