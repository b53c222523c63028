#include "libftckpt/ompi/quarantine.h"

#include "common/clock.h"

#include <stdlib.h>

/* MPI destroys no communicator that a request refers to, even one that is never started. */
struct hold {
    struct hold *next;
    MPI_Comm comm;
    MPI_Request request;
    double since;
};

static struct hold *holds;

bool quarantine_holds(MPI_Comm comm)
{
    for (const struct hold *hold = holds; hold; hold = hold->next)
        if (hold->comm == comm)
            return true;
    return false;
}

bool quarantine_hold(MPI_Comm comm)
{
    if (quarantine_holds(comm))
        return true;
    struct hold *hold = malloc(sizeof *hold);
    if (!hold || PMPI_Recv_init(NULL, 0, MPI_BYTE, MPI_ANY_SOURCE, 0, comm, &hold->request)) {
        free(hold);
        return false;
    }
    hold->next = holds;
    hold->comm = comm;
    hold->since = clock_now();
    holds = hold;
    return true;
}

void quarantine_release_old(void)
{
    for (struct hold **link = &holds, *hold; (hold = *link);) {
        if (clock_now() - hold->since < QUARANTINE_SECONDS) {
            link = &hold->next;
            continue;
        }
        *link = hold->next;
        PMPI_Request_free(&hold->request);
        free(hold);
    }
}
