#include "tests/programs/tripwire.h"

#include "tests/programs/saboteur.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <glib.h>

#include <mpi.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include <unistd.h>

static struct wire {
    char kind[16];
    int rank, step, remaining;
    bool loses;
} wires[4];
static int wire_count;
static const struct status_page *page;
static bool has_faulted;

void tripwire_set(const char *spec)
{
    struct wire *wire = &wires[wire_count++];
    if (sscanf(spec, "%15[a-z]:%d:%d:%d", wire->kind, &wire->rank, &wire->step, &wire->remaining) !=
        4)
        g_error("bad tripwire %s", spec);
    wire->loses = g_str_has_suffix(spec, ":lose");
    const char *faults = getenv(LAUNCH_ENV_FAULTS);
    page = saboteur_page();
    has_faulted = faults && strtol(faults, NULL, 10) > 0;
}

static bool applies(const struct wire *wire)
{
    if (page->rank == STATUS_SPARE || (wire->rank >= 0 && wire->rank != page->rank))
        return false;
    if (wire->kind[0] == 'c')
        return page->phase == PHASE_CHECKPOINTING && page->step >= wire->step;
    has_faulted |= page->phase == PHASE_REPAIRING && page->step > 0;
    return has_faulted && (page->phase == PHASE_REPAIRING || page->phase == PHASE_RECOVERING);
}

static void pass(void)
{
    for (struct wire *wire = wires; wire < wires + wire_count; wire++) {
        if (!applies(wire) || --wire->remaining != 0)
            continue;
        g_autofree char *marker = g_strdup_printf("tripped-%s-%d", wire->kind, page->rank);
        if (open(marker, O_WRONLY | O_CREAT | O_EXCL, 0600) < 0)
            continue;
        if (wire->loses)
            saboteur_lose_store();
        raise(SIGKILL);
    }
}

#define FORWARD(function, ...)                                                                     \
    static __typeof__(function) *real;                                                             \
    if (!real)                                                                                     \
        *(void **)&real = dlsym(RTLD_NEXT, #function);                                             \
    pass();                                                                                        \
    return real(__VA_ARGS__)

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    FORWARD(pwrite, fd, buf, n, offset);
}

int PMPI_Allreduce(const void *sendbuf, void *recvbuf, int count, MPI_Datatype datatype, MPI_Op op,
                   MPI_Comm comm)
{
    FORWARD(PMPI_Allreduce, sendbuf, recvbuf, count, datatype, op, comm);
}

int PMPI_Comm_split(MPI_Comm comm, int color, int key, MPI_Comm *newcomm)
{
    FORWARD(PMPI_Comm_split, comm, color, key, newcomm);
}

int PMPI_Isend(const void *buf, int count, MPI_Datatype datatype, int dest, int tag, MPI_Comm comm,
               MPI_Request *request)
{
    FORWARD(PMPI_Isend, buf, count, datatype, dest, tag, comm, request);
}
