#include "libftckpt/intercept/world.h"

#include "common/clock.h"
#include "libftckpt/ompi/faults.h"
#include "libftckpt/ompi/handles.h"

static const double LOOK_SECONDS = 1e-3;

static struct {
    bool in_body, covers_world;
    MPI_Comm parent, workers;
    void (*on_use)(MPI_Comm comm, const char *call, bool collective);
    int rank;
} world = {.rank = -1};

void world_enter(MPI_Comm parent, MPI_Comm workers)
{
    int likeness;
    PMPI_Comm_compare(parent, MPI_COMM_WORLD, &likeness);
    world.covers_world = likeness == MPI_IDENT || likeness == MPI_CONGRUENT;
    world.parent = parent;
    world.workers = workers;
    world.in_body = true;
}

void world_leave(void)
{
    world.in_body = false;
    world.on_use = NULL;
}

MPI_Comm world_translate(MPI_Comm comm)
{
    if (world.in_body && (comm == world.parent || (comm == MPI_COMM_WORLD && world.covers_world)))
        return world.workers;
    return comm;
}

bool world_stands_for(MPI_Comm comm)
{
    return world.in_body && world.covers_world && comm == world.workers;
}

void world_watch(void (*on_use)(MPI_Comm comm, const char *call, bool collective))
{
    world.on_use = on_use;
}

void world_note_use(MPI_Comm comm, const char *call, bool collective)
{
    if (world.on_use && comm != world.workers && ompi_is_remembered(comm))
        world.on_use(comm, call, collective);
}

void world_track(MPI_Request request)
{
    if (world.on_use)
        ompi_track_request(request);
}

void world_look_for_fault(bool now)
{
    static _Thread_local double next_look;
    if (!world.on_use || (!now && clock_now() < next_look))
        return;
    next_look = clock_now() + LOOK_SECONDS;
    ompi_raise_known_fault(world.workers);
}

void world_set_rank(int rank)
{
    world.rank = rank;
}

int world_rank(int real_rank)
{
    return world.rank >= 0 ? world.rank : real_rank;
}
