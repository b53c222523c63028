/* The floor of a checkpoint that survives a loss: one memcpy and one MPI_Sendrecv of its bytes. */
#include "bench/worker/worker.h"

#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    MAX_MESSAGE_BYTES = 1 << 30
};

double largest(MPI_Comm comm, double value)
{
    MPI_Allreduce(MPI_IN_PLACE, &value, 1, MPI_DOUBLE, MPI_MAX, comm);
    return value;
}

double stopwatch_start(MPI_Comm comm)
{
    MPI_Barrier(comm);
    return MPI_Wtime();
}

double stopwatch_stop(MPI_Comm comm, double start, size_t bytes)
{
    /* Ranks that share a core take turns, so each may be quick although the last ends late. */
    if (bytes >= WORKLOAD_SMALL_BYTES)
        MPI_Barrier(comm);
    return largest(comm, MPI_Wtime() - start);
}

/* Counts the hosts, and returns a rank distance that leaves this one if there is another. */
static int survey_hosts(MPI_Comm comm, int *hosts)
{
    MPI_Comm host;
    int rank, size, local_rank, local_size;
    MPI_Comm_split_type(comm, MPI_COMM_TYPE_SHARED, 0, MPI_INFO_NULL, &host);
    MPI_Comm_rank(host, &local_rank);
    MPI_Comm_size(host, &local_size);
    MPI_Comm_rank(comm, &rank);
    MPI_Comm_size(comm, &size);
    int last = (int)largest(host, rank);
    MPI_Comm_free(&host);

    *hosts = local_rank == 0;
    MPI_Allreduce(MPI_IN_PLACE, hosts, 1, MPI_INT, MPI_SUM, comm);
    bool consecutive = last - rank == local_size - 1 - local_rank;
    return (int)largest(comm, *hosts > 1 && consecutive ? local_size : 1);
}

struct floor floor_create(MPI_Comm comm, const struct state *state)
{
    struct floor floor = {comm, state, allocate(state->bytes), allocate(state->bytes), 0, 0, 0};
    int size, distance = survey_hosts(comm, &floor.hosts);
    MPI_Comm_size(comm, &size);
    floor.to = (state->rank + distance) % size;
    floor.from = (state->rank + size - distance) % size;
    floor_time_exchange(&floor);
    return floor;
}

void floor_destroy(struct floor *floor)
{
    free(floor->copy);
    free(floor->received);
}

double floor_time_memcpy(const struct floor *floor)
{
    double start = stopwatch_start(floor->comm);
    memcpy(floor->copy, floor->state->words, floor->state->bytes);
    return stopwatch_stop(floor->comm, start, floor->state->bytes);
}

double floor_time_exchange(const struct floor *floor)
{
    size_t bytes = floor->state->bytes;
    double start = stopwatch_start(floor->comm);
    memcpy(floor->copy, floor->state->words, bytes);
    for (size_t at = 0; at < bytes; at += MAX_MESSAGE_BYTES) {
        int count = bytes - at < MAX_MESSAGE_BYTES ? (int)(bytes - at) : MAX_MESSAGE_BYTES;
        MPI_Sendrecv(floor->copy + at, count, MPI_BYTE, floor->to, 0, floor->received + at, count,
                     MPI_BYTE, floor->from, 0, floor->comm, MPI_STATUS_IGNORE);
    }
    return stopwatch_stop(floor->comm, start, bytes);
}

double floor_time_allreduce(const struct floor *floor)
{
    int count = (int)(floor->state->bytes / sizeof(uint64_t));
    double start = stopwatch_start(floor->comm);
    MPI_Allreduce(floor->state->words, floor->received, count, MPI_UINT64_T, MPI_SUM, floor->comm);
    return stopwatch_stop(floor->comm, start, floor->state->bytes);
}
