/*
 * ftckpt: fault-tolerant in-memory checkpoints for MPI.
 *
 * Every call returns FTCKPT_OK, a positive notice or a negative error, unless stated. An error is
 * printed once, and ftckpt_last_error() has its cause. A collective call gives the same result on
 * every rank. Call the library from one thread, between MPI_Init and MPI_Finalize.
 */
#ifndef FTCKPT_H
#define FTCKPT_H

#include <mpi.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

enum {
    FTCKPT_OK = 0,
    FTCKPT_FRESH = 1, /* there is no checkpoint: this is a first start */
    FTCKPT_HALT = 2,  /* the state is saved: leave without writing results */

    FTCKPT_ERR_ARGUMENT = -1,
    FTCKPT_ERR_ORDER = -2,   /* the call is not allowed at this point */
    FTCKPT_ERR_SETTING = -3, /* a setting is wrong, or cannot be met on these hosts */
    FTCKPT_ERR_MEMORY = -4,
    FTCKPT_ERR_STORE = -5,   /* the store cannot be used, or is full */
    FTCKPT_ERR_REGION = -6,  /* a region is unknown, or differs from the stored one */
    FTCKPT_ERR_LOST = -7,    /* checkpoints were taken, and none can be restored */
    FTCKPT_ERR_FAULT = -8,   /* a rank failed, and the job cannot be repaired in place */
    FTCKPT_ERR_REJECTED = -9 /* the application called the checkpoint invalid */
};

/*
 * Collective. Starts the library for recovery by relaunch. The checkpoint to resume from is chosen,
 * verified and rebuilt before it returns. After an error, ftckpt_step returns that error too.
 */
int ftckpt_init(MPI_Comm comm);

/* Collective. Runs the deferred cleanups and ends what ftckpt_init began. */
int ftckpt_finalize(void);

/* Adds a region to every later checkpoint and restore. A known name replaces that region. */
int ftckpt_protect(const char *name, void *addr, size_t bytes);
int ftckpt_unprotect(const char *name);

/* The size of a region in this rank's checkpoint. FTCKPT_FRESH leaves `bytes` untouched. */
int ftckpt_stored_size(const char *name, size_t *bytes);

/*
 * Collective. Copies the checkpoint into the regions now protected, and may be called again for
 * more. `step` may be NULL. After FTCKPT_FRESH or an error, nothing has been touched.
 */
int ftckpt_restore(int64_t *step);

/* Collective. Takes a checkpoint now. After an error the previous one is still whole. */
int ftckpt_checkpoint(int64_t step);

/*
 * Collective, once per pass of the main loop. Reports progress and takes a checkpoint when one is
 * due. Anything but FTCKPT_OK means leave without writing results.
 */
int ftckpt_step(int64_t step);

typedef int (*ftckpt_body_f)(MPI_Comm comm, void *arg);

/*
 * Collective. Stands for ftckpt_init and ftckpt_finalize, and adds in-job recovery: after a fault,
 * control leaves `body` from inside the failed MPI call, regions are forgotten, and `body` starts
 * again on a repaired communicator. Returns the largest status of a body, or an error.
 */
int ftckpt_run(MPI_Comm comm, ftckpt_body_f body, void *arg);

/* Has `cleanup` called, last in first out, whenever the body is left or in ftckpt_finalize. */
int ftckpt_defer(void (*cleanup)(void *), void *arg);

/* 1 on a process that never ran the body, else 0. It still answers after ftckpt_run. */
int ftckpt_is_spare(void);

/*
 * ftckpt_run for languages that must unwind. After a fault, `leave` is called in place of longjmp,
 * when the deferred cleanups have run. It must not return, but make `body` return, with any status,
 * as by an exception that `body` catches. MPI calls made on the way out fail quietly.
 */
int ftckpt_run_with(MPI_Comm comm, ftckpt_body_f body, void *arg, void (*leave)(void));

/* 1 if there is a checkpoint for ftckpt_restore to copy, else 0. */
int ftckpt_resuming(void);

/* Collective. With --async, waits until the last checkpoint is committed. */
int ftckpt_wait(void);

/*
 * Allocates a zeroed, protected region, aligned to 64 bytes. With --lean it lies in the store
 * itself. It is valid until the body is left or ftckpt_finalize is called.
 */
int ftckpt_alloc(const char *name, size_t bytes, void **addr);

/* What the last committed checkpoint cost this rank. */
struct ftckpt_cost {
    double seconds; /* for which the application stood still */
    uint64_t state_bytes;
    uint64_t sent_bytes;
    uint64_t store_bytes; /* all that the rank now holds: both generations, and parity */
};

/* FTCKPT_FRESH if this process has taken none. */
int ftckpt_last_cost(struct ftckpt_cost *cost);

const char *ftckpt_strerror(int code);
const char *ftckpt_last_error(void);

#ifdef __cplusplus
}
#endif

#endif
