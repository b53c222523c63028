#include "libftckpt/comm/team.h"

#include "common/clock.h"
#include "libftckpt/comm/ulfm.h"
#include "libftckpt/comm/vote.h"
#include "libftckpt/ompi/ob1.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>

void team_adopt(struct team *team, MPI_Comm comm, bool revocable)
{
    *team = (struct team){.comm = comm, .revocable = revocable};
    PMPI_Comm_set_errhandler(comm, MPI_ERRORS_RETURN);
    MPI_Comm_rank(comm, &team->rank);
    MPI_Comm_size(comm, &team->size);
}

int team_check(struct team *team, int mpi_result)
{
    if (mpi_result != MPI_SUCCESS && !team->broken) {
        team->broken = true;
        if (team->revocable) {
            ompi_retire_send_request();
            ulfm_revoke(team->comm);
        }
    }
    return team_status(team);
}

int team_end_call(struct team *team, int mpi_result)
{
    wait_end(WAIT_COMPLETED);
    return team_check(team, mpi_result);
}

MPI_Request team_send(struct team *team, const void *buffer, size_t bytes, int peer, enum tag tag)
{
    MPI_Request request;
    team->sent_bytes += bytes;
    if (team->broken || team_check(team, PMPI_Isend(buffer, (int)bytes, MPI_BYTE, peer, (int)tag,
                                                    team->comm, &request)))
        return MPI_REQUEST_NULL;
    return request;
}

MPI_Request team_receive(struct team *team, void *buffer, size_t bytes, int peer, enum tag tag)
{
    MPI_Request request;
    if (team->broken || team_check(team, PMPI_Irecv(buffer, (int)bytes, MPI_BYTE, peer, (int)tag,
                                                    team->comm, &request)))
        return MPI_REQUEST_NULL;
    return request;
}

static bool is_over(struct team *team, MPI_Request *request)
{
    int done = 0;
    wait_begin_own();
    int result = PMPI_Test(request, &done, MPI_STATUS_IGNORE);
    wait_end(done ? WAIT_COMPLETED : WAIT_POLLED);
    return team_check(team, result) || done;
}

int team_wait(struct team *team, MPI_Request *requests, size_t count)
{
    /* One by one, because MPI_Waitall leaves the rest pending when one of them fails. */
    for (size_t i = 0; i < count && (team->revocable || !team->broken); i++) {
        while (team->pause && !is_over(team, &requests[i]))
            team->pause();
        if (requests[i] != MPI_REQUEST_NULL)
            team_call(team, PMPI_Wait(&requests[i], MPI_STATUS_IGNORE));
    }
    return team_status(team);
}

int team_idle(struct team *team, MPI_Request *request, double nap)
{
    while (!is_over(team, request))
        clock_sleep(nap);
    return team_wait(team, request, 1);
}

static int reduce(struct team *team, int64_t *values, int count, MPI_Op operation)
{
    return team->broken ? FTCKPT_ERR_FAULT
                        : team_call(team, PMPI_Allreduce(MPI_IN_PLACE, values, count, MPI_INT64_T,
                                                         operation, team->comm));
}

int team_max(struct team *team, int64_t *values, int count)
{
    if (!team->nonblocking)
        return reduce(team, values, count, MPI_MAX);
    struct vote vote;
    vote_begin(&vote, team, values, count);
    while (!vote_advance(&vote, team))
        continue;
    memcpy(values, vote.values, (size_t)count * sizeof *values);
    return team_status(team);
}

int team_sum(struct team *team, int64_t *value)
{
    return reduce(team, value, 1, MPI_SUM);
}

/* The sentence travels as maxima that only its author can win, so that it too can pause. */
static int share_sentence(struct team *team, int author, struct problem *problem)
{
    int64_t words[TEAM_MAX_VALUES];
    _Static_assert(sizeof problem->text % sizeof words == 0, "whole parts");
    for (char *part = problem->text;; part += sizeof words) {
        for (int i = 0; i < TEAM_MAX_VALUES; i++)
            words[i] = INT64_MIN;
        if (team->rank == author)
            memcpy(memset(words, 0, sizeof words), part, strnlen(part, sizeof words));
        if (team_max(team, words, TEAM_MAX_VALUES))
            return fail(problem, FTCKPT_ERR_FAULT, "a rank failed");
        if (memchr(memcpy(part, words, sizeof words), '\0', sizeof words))
            return FTCKPT_OK;
    }
}

int team_agree_on(struct team *team, int code, struct problem *problem, int64_t *values, int count)
{
    enum {
        WORST,
        SOME_ARE_FINE,
        VALUES
    };
    int64_t all[VALUES + TEAM_MAX_VALUES] = {
        [WORST] = code < 0 ? ((int64_t)-code << 32) + (INT_MAX - team->rank) : 0,
        [SOME_ARE_FINE] = code >= 0,
    };
    for (int i = 0; i < count; i++)
        all[VALUES + i] = values[i];
    if (team_max(team, all, VALUES + count))
        return FTCKPT_ERR_FAULT;
    for (int i = 0; i < count; i++)
        values[i] = all[VALUES + i];
    if (all[WORST] == 0)
        return FTCKPT_OK;

    int author = INT_MAX - (int)(all[WORST] & INT_MAX);
    if (share_sentence(team, author, problem))
        return FTCKPT_ERR_FAULT;
    if (all[SOME_ARE_FINE])
        problem_describe(problem, "on rank %d: %s", author, problem->text);
    return -(int)(all[WORST] >> 32);
}

static int gather_counted(struct team *team, const void *mine, int bytes, int *counts, void **all,
                          size_t *total, struct problem *problem)
{
    int *offsets = counts + team->size;
    if (team_call(team, PMPI_Allgather(&bytes, 1, MPI_INT, counts, 1, MPI_INT, team->comm)))
        return FTCKPT_ERR_FAULT;
    for (int rank = 0; rank < team->size; rank++) {
        offsets[rank] = (int)*total;
        *total += (size_t)counts[rank];
    }
    if (*total == 0)
        return FTCKPT_OK;
    *all = *total <= INT_MAX ? malloc(*total) : NULL;
    int code = team_agree(team, *all ? FTCKPT_OK : fail_memory(problem), problem);
    return code ? code
                : team_call(team, PMPI_Allgatherv(mine, bytes, MPI_BYTE, *all, counts, offsets,
                                                  MPI_BYTE, team->comm));
}

int team_gather(struct team *team, int code, const void *mine, size_t bytes, void **all,
                size_t *total, struct problem *problem)
{
    *all = NULL;
    *total = 0;
    int *counts = calloc(2 * (size_t)team->size, sizeof *counts);
    if (!counts)
        code = fail_memory(problem);
    int64_t most = (int64_t)bytes;
    code = team_agree_on(team, code, problem, &most, 1);
    if (!code && counts && most > 0)
        code = gather_counted(team, mine, (int)bytes, counts, all, total, problem);
    free(counts);
    if (code) {
        free(*all);
        *all = NULL;
        *total = 0;
    }
    return code;
}
