#include "libftckpt/comm/comm.h"

#include "common/clock.h"
#include "libftckpt/comm/allreduce.h"
#include "libftckpt/comm/ulfm.h"
#include "libftckpt/ompi/ob1.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void comm_adopt(struct comm *comm, MPI_Comm mpi, bool revocable)
{
    *comm = (struct comm){.mpi = mpi, .revocable = revocable};
    PMPI_Comm_set_errhandler(mpi, MPI_ERRORS_RETURN);
    MPI_Comm_rank(mpi, &comm->rank);
    MPI_Comm_size(mpi, &comm->size);
}

int comm_check(struct comm *comm, int mpi_result)
{
    if (mpi_result != MPI_SUCCESS && !comm->broken) {
        comm->broken = true;
        if (comm->revocable) {
            ompi_retire_send_request();
            ulfm_revoke(comm->mpi);
        }
    }
    return comm_status(comm);
}

int comm_end_call(struct comm *comm, int mpi_result)
{
    wait_end(WAIT_COMPLETED);
    return comm_check(comm, mpi_result);
}

MPI_Request comm_send(struct comm *comm, const void *buffer, size_t bytes, int peer, enum tag tag)
{
    MPI_Request request;
    comm->sent_bytes += bytes;
    if (comm->broken || comm_check(comm, PMPI_Isend(buffer, (int)bytes, MPI_BYTE, peer, (int)tag,
                                                    comm->mpi, &request)))
        return MPI_REQUEST_NULL;
    return request;
}

MPI_Request comm_receive(struct comm *comm, void *buffer, size_t bytes, int peer, enum tag tag)
{
    MPI_Request request;
    if (comm->broken || comm_check(comm, PMPI_Irecv(buffer, (int)bytes, MPI_BYTE, peer, (int)tag,
                                                    comm->mpi, &request)))
        return MPI_REQUEST_NULL;
    return request;
}

static bool is_over(struct comm *comm, MPI_Request *request)
{
    int done = 0;
    wait_begin_own();
    int result = PMPI_Test(request, &done, MPI_STATUS_IGNORE);
    wait_end(done ? WAIT_COMPLETED : WAIT_POLLED);
    return comm_check(comm, result) || done;
}

int comm_wait(struct comm *comm, MPI_Request *requests, size_t count)
{
    /* One by one, because MPI_Waitall leaves the rest pending when one of them fails. */
    for (size_t i = 0; i < count && (comm->revocable || !comm->broken); i++) {
        while (comm->pause && !is_over(comm, &requests[i]))
            comm->pause();
        if (requests[i] != MPI_REQUEST_NULL)
            comm_call(comm, PMPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    return comm_status(comm);
}

int comm_idle(struct comm *comm, MPI_Request *request, double nap)
{
    while (!is_over(comm, request))
        clock_sleep(nap);
    return comm_wait(comm, request, 1);
}

static int reduce(struct comm *comm, int64_t *values, int count, MPI_Op operation)
{
    return comm->broken ? FTCKPT_ERR_FAULT
                        : comm_call(comm, PMPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T,
                                                         operation, comm->mpi));
}

int comm_max(struct comm *comm, int64_t *values, int count)
{
    if (!comm->nonblocking)
        return reduce(comm, values, count, MPI_MAX);
    struct allreduce allreduce;
    allreduce_begin(&allreduce, comm, values, count);
    while (!allreduce_advance(&allreduce, comm))
        continue;
    memcpy(values, allreduce.values, (size_t)count * sizeof *values);
    return comm_status(comm);
}

int comm_sum(struct comm *comm, int64_t *value)
{
    return reduce(comm, value, 1, MPI_SUM);
}

/*
 * Copies the author's sentence to all ranks. MPI_Bcast would block, and a checkpoint in the
 * background must be able to pause, so this uses comm_max: the author contributes the next bytes of
 * its text and the others INT64_MIN, which makes the maxima the author's bytes.
 */
static int broadcast_problem(struct comm *comm, int author, struct problem *problem)
{
    int64_t words[COMM_MAX_VALUES];
    _Static_assert(sizeof problem->text % sizeof words == 0, "whole parts");
    for (char *part = problem->text;; part += sizeof words) {
        for (int i = 0; i < COMM_MAX_VALUES; i++)
            words[i] = INT64_MIN;
        if (comm->rank == author)
            memcpy(memset(words, 0, sizeof words), part, strnlen(part, sizeof words));
        if (comm_max(comm, words, COMM_MAX_VALUES))
            return fail(problem, FTCKPT_ERR_FAULT, "a rank failed");
        if (memchr(memcpy(part, words, sizeof words), '\0', sizeof words))
            return FTCKPT_OK;
    }
}

int comm_agree_on(struct comm *comm, int code, struct problem *problem, int64_t *values, int count)
{
    enum {
        WORST,
        SOME_ARE_FINE,
        VALUES
    };
    int64_t all[VALUES + COMM_MAX_VALUES] = {
        [WORST] = code < 0 ? ((int64_t)-code << 32) + (INT_MAX - comm->rank) : 0,
        [SOME_ARE_FINE] = code >= 0,
    };
    for (int i = 0; i < count; i++)
        all[VALUES + i] = values[i];
    if (comm_max(comm, all, VALUES + count))
        return FTCKPT_ERR_FAULT;
    for (int i = 0; i < count; i++)
        values[i] = all[VALUES + i];
    if (all[WORST] == 0)
        return FTCKPT_OK;

    int author = INT_MAX - (int)(all[WORST] & INT_MAX);
    if (broadcast_problem(comm, author, problem))
        return FTCKPT_ERR_FAULT;
    if (all[SOME_ARE_FINE])
        problem_describe(problem, "on rank %d: %s", author, problem->text);
    return -(int)(all[WORST] >> 32);
}

static int gather_counted(struct comm *comm, const void *mine, int bytes, int *counts, void **all,
                          size_t *total, struct problem *problem)
{
    int *offsets = counts + comm->size;
    if (comm_call(comm, PMPI_Allgather(&bytes, 1, MPI_INT, counts, 1, MPI_INT, comm->mpi)))
        return FTCKPT_ERR_FAULT;
    for (int rank = 0; rank < comm->size; rank++) {
        offsets[rank] = (int)*total;
        *total += (size_t)counts[rank];
    }
    if (*total == 0)
        return FTCKPT_OK;
    *all = *total <= INT_MAX ? malloc(*total) : NULL;
    int code = comm_agree(comm, *all ? FTCKPT_OK : fail_memory(problem), problem);
    return code ? code
                : comm_call(comm, PMPI_Allgatherv(mine, bytes, MPI_BYTE, *all, counts, offsets,
                                                  MPI_BYTE, comm->mpi));
}

int comm_gather(struct comm *comm, int code, const void *mine, size_t bytes, void **all,
                size_t *total, struct problem *problem)
{
    *all = NULL;
    *total = 0;
    int *counts = calloc(2 * (size_t)comm->size, sizeof *counts);
    if (!counts)
        code = fail_memory(problem);
    int64_t most = (int64_t)bytes;
    code = comm_agree_on(comm, code, problem, &most, 1);
    if (!code && counts && most > 0)
        code = gather_counted(comm, mine, (int)bytes, counts, all, total, problem);
    free(counts);
    if (code) {
        free(*all);
        *all = NULL;
        *total = 0;
    }
    return code;
}
