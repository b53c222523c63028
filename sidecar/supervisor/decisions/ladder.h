/*
 * What to do next, given what has happened to a job. Pure: no clock, no I/O.
 *
 * The ladder has three rungs, from the cheapest: a repair in the job, a relaunch from the
 * checkpoints in memory, and a relaunch from a durable copy. Only ladder_step changes it.
 */
#ifndef SIDECAR_SUPERVISOR_DECISIONS_LADDER_H
#define SIDECAR_SUPERVISOR_DECISIONS_LADDER_H

#include "common/problem.h"

#include <stdbool.h>
#include <stdint.h>

/* Beside an application's own status, and those of <sysexits.h>. */
enum {
    STATUS_GO_ON = -1
};

enum ladder_state {
    LADDER_STARTING, /* launched, and the application has not begun */
    LADDER_RUNNING,
    LADDER_REPAIRING, /* the in-job rung */
    LADDER_SETTLING,  /* a rank has left: on purpose, unless a fault that explains it comes in */
    LADDER_LEAVING,   /* the outcome is known, and the processes are given time to exit */
    LADDER_OVER,      /* no launch is wanted alive. `status` says whether another follows */
};

enum ladder_event {
    ON_LAUNCH,
    ON_READY,
    ON_COMMIT,         /* number: its step */
    ON_REPAIR,         /* the ranks have begun one */
    ON_REPAIRED,       /* and the application begins again */
    ON_REPAIR_REFUSED, /* it would not be safe, or no spare is left */
    ON_REPAIR_FAILED,  /* the program cannot go on after it, though no further rank was lost */
    ON_SPARES_REFUSED, /* no fault, but this job must do without them */
    ON_SPARE_LOST,
    ON_WORKER_LOST,    /* a spare could take its place */
    ON_BROKEN,         /* a fault that only a relaunch can mend */
    ON_QUIT,           /* number: a status other than 0, or what was given to MPI_Abort */
    ON_DISMISSED,      /* a rank was ended from outside, perhaps by mpirun */
    ON_LAUNCHER_ENDED, /* number: its status, or 128 plus its signal */
    ON_WORKERS_DONE,
    ON_REFUSED,     /* by the library. number: the status to end with */
    ON_MEMORY_LOST, /* the library can restore nothing from the stores */
    ON_HALTED,
    ON_TIMEOUT, /* of settling, leaving or halting */

    /* ftrun's own findings and wishes. */
    ON_COPY_FOUND,  /* after ladder_wants_copy: a durable copy is left to try */
    ON_NO_COPY,     /* or none is. The cause is added to that of the loss */
    ON_OLDER_ASKED, /* the next launch is to pass over the newest checkpoint */
    ON_RETRY,       /* the status with which the program has quit counts as a crash */
    ON_OBEYED,      /* the program has ended because it was asked to. number: 1 if only to save */
    ON_END_DOUBTED, /* its status of 0 may be the answer to an earlier halt */
    ON_HALT_ASKED,
    ON_MOVE_ASKED, /* halt, then launch again. number: 1 if spares can take over instead */
    ON_MOVED,      /* for that, ranks have been ended at their checkpoint. number: how many */
    ON_STOP,       /* at once. number: the status to end with */
};

struct ladder_input {
    enum ladder_event event;
    int64_t number;
    int session;       /* ON_COMMIT: of its generation */
    bool told;         /* the user has been given the cause */
    bool own_fault;    /* a crash or hang that the restored data could have caused */
    const char *cause; /* a clause, for the sentence that ends the job; may be NULL */
    bool meant;   /* ON_QUIT: known to be the program's own call, and not MPI giving up on a peer */
    bool earlier; /* ON_DISMISSED: known to have come before the end that was reported first */
};

/* Where in the program a checkpoint was taken. */
struct position {
    int session;
    int64_t step;
};

struct ladder {
    int max_restarts;
    int spares; /* for the next launch; 0 once repairs have been given up */

    enum ladder_state state;
    int status; /* ftrun's, or STATUS_GO_ON */
    struct problem cause;
    bool halting, moving;
    bool moves_in_job; /* by a repair, and not a relaunch */
    bool has_moved;    /* and the ranks have not begun that repair yet */
    bool avoid_newest; /* the next launch goes back to the checkpoint before it */
    bool memory_lost;  /* the last launch could restore nothing from the stores */
    int restarts;      /* in a row, without a checkpoint at a later step */
    int spares_left;

    int failed_repairs;

    struct position best;     /* the furthest commit */
    struct position replayed; /* the same among earlier sessions, as they run again */
    struct position last;
    bool went_back;    /* to an older checkpoint, and has not got past `best` since */
    int strikes;       /* own faults since the last commit */
    bool counted;      /* the recovery under way is among the restarts */
    bool rank_died;    /* a process has died since the application last began */
    bool has_run;      /* in this launch */
    bool has_repaired; /* in this launch */
    bool on_trial;     /* repaired in the job, and no checkpoint has been committed since */
    bool quit;         /* `suspected_status` is the application's own */
    bool quit_is_meant;
    bool dismissed;
    int suspected_status;
};

void ladder_init(struct ladder *ladder, int max_restarts, int spares);
void ladder_step(struct ladder *ladder, const struct ladder_input *input);

/* Whether the job ends here, unless a durable copy can take the place of the stores. */
bool ladder_wants_copy(const struct ladder *ladder);

/* Whether the ranks are to wait after the checkpoint for a halt, and not to leave. */
static inline bool ladder_wants_hold(const struct ladder *ladder)
{
    return ladder->moving && ladder->moves_in_job && !ladder->halting;
}

/* Whether what goes wrong now may be the doing of a repair. */
static inline bool ladder_is_repairing(const struct ladder *ladder)
{
    return ladder->state == LADDER_REPAIRING ||
           (ladder->on_trial && ladder->state < LADDER_LEAVING);
}

#endif
