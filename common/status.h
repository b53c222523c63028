/*
 * All that passes between the library in a rank and the sidecar that is its parent: a page of
 * shared memory for progress and requests, and a pipe for notes, which must not be missed.
 */
#ifndef COMMON_STATUS_H
#define COMMON_STATUS_H

#include "common/generation.h"
#include "common/problem.h"

#include <limits.h>
#include <stdatomic.h>
#include <stdint.h>

#define STATUS_VERSION 2

/* Set by the sidecar, as /proc/PID/fd/N so that they pass through any wrapper script. */
#define STATUS_ENV_PAGE "FTCKPT_LAUNCH_PAGE"
#define STATUS_ENV_NOTES "FTCKPT_LAUNCH_NOTES"

/* What ftrun tells a launch. Each is optional. */
#define LAUNCH_ENV_MIN_RUN "FTCKPT_LAUNCH_BORN"    /* generations of an earlier `run` are stale */
#define LAUNCH_ENV_COMMIT "FTCKPT_LAUNCH_COMMIT"   /* the last commit: no silent first start */
#define LAUNCH_ENV_AVOID "FTCKPT_LAUNCH_AVOID"     /* a generation to pass over for an older one */
#define LAUNCH_ENV_FAULTS "FTCKPT_LAUNCH_FAULTS"   /* faults in earlier launches */
#define LAUNCH_ENV_SECONDS "FTCKPT_LAUNCH_SECONDS" /* how long those launches ran */
#define LAUNCH_ENV_DOMAIN "FTCKPT_LAUNCH_DOMAIN"   /* this host's failure domain; default: itself */
#define LAUNCH_ENV_PARITY_RANKS                                                                    \
    "FTCKPT_LAUNCH_KEEPERS"                      /* raid4: ranks between workers and spares */
#define LAUNCH_ENV_ORIGIN "FTCKPT_LAUNCH_ORIGIN" /* of the computation, which ftrun has checked */
#define LAUNCH_ENV_NO_REPAIR "FTCKPT_LAUNCH_NO_REPAIR" /* why every fault is to be a relaunch */
#define LAUNCH_ENV_FENCED                                                                          \
    "FTCKPT_LAUNCH_FENCED" /* a file: the lost nodes' addresses, one a line                        \
                            */
/*
 * A directory. At a commit, each worker appends "RANK SESSION HAS_BODY STEP CHECKSUM REGION\0" to
 * the file of its host.
 */
#define LAUNCH_ENV_DIGESTS "FTCKPT_LAUNCH_DIGESTS"
#define LAUNCH_DIGESTS_PREFIX "host-"
/* "RANK SESSION STEP CHECKSUM REGION": copy that region there too, unless it has that checksum. */
#define LAUNCH_ENV_DUMP "FTCKPT_LAUNCH_DUMP"
#define LAUNCH_DUMP_FILE "dump"

enum status_phase {
    PHASE_LAUNCHED, /* the library has not been called yet */
    PHASE_RECOVERING,
    PHASE_SETTING_UP, /* in the application, before its first step since the start or a repair */
    PHASE_COMPUTING,
    PHASE_CHECKPOINTING,
    PHASE_REPAIRING, /* from an MPI fault until the communicators are whole again */
    PHASE_IDLE,      /* a spare, a parity keeper, or a worker whose body has returned */
    PHASE_FINISHED,  /* ftckpt_finalize or ftckpt_run is over */
};

#define PHASES_STEPPING (1 << PHASE_COMPUTING | 1 << PHASE_CHECKPOINTING)

/* Grows each time that the application begins within a launch, so steps compare only within one. */
static inline uint32_t status_epoch(int session, uint32_t repairs)
{
    return (uint32_t)session << 16 | repairs;
}

#define STATUS_SPARE (-1)
#define STATUS_SOME_SIGNAL (-1)

enum {
    STATUS_THREADS = 64,
    STATUS_CALL_SIZE = 32
};

/*
 * A thread that has called MPI, and the only writer of these fields. They cover every call that
 * can wait for another rank, from the moment that the library is loaded.
 */
struct status_thread {
    _Alignas(64) _Atomic int32_t id; /* the kernel's; 0 while the entry is free */
    _Atomic uint32_t in_mpi;
    _Atomic uint64_t completions; /* calls that completed some communication */
    _Atomic uint64_t polls;       /* tests and probes that found nothing */
    char call[STATUS_CALL_SIZE];  /* the present or last one, as "MPI_Recv" */
};

/*
 * For finding a slow node. A speed is a share of the best that the rank has shown; `own_speed`
 * leaves out the time for which it was ready to run, and another process had its processor.
 */
struct status_work {
    _Atomic uint32_t wanted, probe_request; /* written by the sidecar, and the rest by the rank */
    _Atomic uint32_t sequence;              /* odd while the next three change */
    _Atomic uint64_t steps;                 /* that were timed */
    _Atomic double outside, elapsed;        /* their seconds outside MPI, and in all */
    _Atomic double speed, own_speed;
    _Atomic uint32_t probe_done; /* the request that those two answer */
};

/* It is ignored by default, so it cannot harm a program that has dropped the handler. */
#define STATUS_SAMPLE_SIGNAL SIGURG

/* Where a thread was when it got that signal. */
struct status_sample {
    _Atomic uint32_t is_offered;
    _Atomic uint32_t yields; /* in sched_yield */
    _Atomic uint64_t counter;
    _Atomic int32_t thread; /* written last, and cleared by the sidecar */
};

struct status_page {
    uint32_t version; /* written by the sidecar before the rank starts */

    /* Written by the rank. */
    _Atomic int32_t pid;      /* not the child of the sidecar, if a script stands between them */
    _Atomic uint32_t exiting; /* by exit(), so it has not crashed, whatever such a script says */
    _Atomic uint32_t phase;
    _Atomic int32_t rank; /* its number in the job, or STATUS_SPARE; valid after PHASE_LAUNCHED */
    _Atomic int64_t step;
    _Atomic uint32_t epoch;      /* of `step`, and written after it: see status_epoch */
    _Atomic uint64_t beats;      /* grows with each step, and while checkpoint data moves */
    struct generation committed; /* the last that it knows of; read it only after the exit */
    int64_t committed_step;
    _Atomic double expected;      /* seconds that this step may take, by ftckpt_expect; or 0 */
    _Atomic int32_t fatal_signal; /* whose handler ends the rank, or STATUS_SOME_SIGNAL; or 0 */
    _Atomic uint32_t hung;        /* on purpose, for --inject */
    _Atomic uint32_t one_caller;  /* only one thread is allowed to call MPI */
    _Atomic uint32_t tracks_mpi;  /* `threads` can be relied on */
    struct status_thread threads[STATUS_THREADS];

    /* Written by the sidecar. One worker seeing a change is enough for all to act on it. */
    _Atomic uint32_t checkpoint_request; /* raise it, to the same number on every rank */
    _Atomic uint32_t halt_request;       /* 1, or HALT_AND_HOLD */

    struct status_work work;
    struct status_sample sample;
};

/* For a move in the job: after the checkpoint the workers wait for a fault, and do not leave. */
#define HALT_AND_HOLD 2U

/* Sent by the first worker unless stated. Under ftrun, the library prints none of their texts. */
enum status_note_kind {
    NOTE_NOTICE,     /* text: worth a line on stderr */
    NOTE_PROTECTION, /* text: the scheme in use and what it survives; code: losses per group */
    NOTE_REPAIRING,  /* from each rank that meets an MPI fault; generation.epoch: the one that ends
                      */
    NOTE_PROMOTED,   /* from a spare that has become `rank` */
    NOTE_READY,     /* the application starts, from generation and step if they exist. code: 1 after
                       an in-job repair; seconds: since the fault or init; text: the ranks rebuilt */
    NOTE_COMMITTED, /* generation, step, seconds that the job stood still, bytes over all ranks */
    NOTE_NOT_STORED, /* step, text: a checkpoint failed and the job goes on */
    NOTE_INJECTED,   /* from each victim, before it acts. code: an index into FTCKPT_INJECT */
    NOTE_RELAUNCH,   /* text: why in-job repair cannot go on. The ranks wait to be killed */
    NOTE_MISUSED,    /* text: a setting or call is wrong, and no retry can help (status 64) */
    NOTE_LOST,       /* text: no checkpoint in memory can be restored (the durable rung, or 69) */
    NOTE_FAILED,     /* text: init or restore failed for another reason (status 69) */
    NOTE_HALTED,     /* generation, step: the state is saved and the ranks are leaving */
    NOTE_ABORTED, /* from a rank that calls MPI_Abort. code: its status; text: what it did instead
                   */
    NOTE_CLAIMED, /* from each rank, for its sidecar alone: `pid` is set */
    NOTE_HOLDING, /* generation, step: the state is saved, and the workers wait; see HALT_AND_HOLD
                   */
};

struct status_note {
    uint32_t kind;
    int32_t rank;
    int32_t code;
    struct generation generation;
    int64_t step;
    uint64_t bytes;
    uint64_t origin; /* in NOTE_READY: see struct identity */
    double seconds;
    struct problem text;
};

_Static_assert(sizeof(struct status_note) <= PIPE_BUF, "a note is written in one piece");

#endif
