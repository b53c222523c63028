#include "libftckpt/comm/crew.h"

#include "common/crash.h"
#include "libftckpt/base/manager.h"
#include "libftckpt/base/waits.h"
#include "libftckpt/comm/ulfm.h"
#include "libftckpt/ompi/handles.h"

#include <stdlib.h>
#include <string.h>

struct attendee {
    int32_t role;
    int32_t unused;
    uint64_t host, domain;
    struct crew_memory memory;
};

/* Nothing of it counts until all survivors have agreed. */
struct meeting {
    struct team everyone;
    struct attendee *attendees;
    int *holders; /* of each role, or -1 */
    int *unfilled;
    size_t unfilled_count;
    bool has_witness; /* spares alone cannot know whether there was a checkpoint */
    struct crew_memory memory;
    MPI_Comm team, working, application;
};

static int roles(const struct crew *crew)
{
    return crew->workers + crew->keepers;
}

static void merge(struct crew_memory *all, const struct attendee *attendee)
{
    const struct crew_memory *one = &attendee->memory;
    if (attendee->role != STATUS_SPARE) {
        all->placement = one->placement;
        all->displaced |= one->displaced;
    }
    if (one->run > all->run)
        all->run = one->run;
    if (one->epoch > all->epoch)
        all->epoch = one->epoch;
    if (one->session > all->session)
        all->session = one->session;
    all->replaying |= one->replaying;
    if (one->finished)
        all->status = one->status;
    all->finished |= one->finished;
    all->unsafe |= one->unsafe;
    all->makes_errors |= one->makes_errors;
    all->spans_domains |= one->spans_domains;
    if (generation_compare(one->committed, all->committed) > 0)
        all->committed = one->committed;
    for (size_t i = 0; i < sizeof all->injected; i++)
        all->injected[i] |= one->injected[i];
}

/* With `host` set, only a spare there will do. */
static void promote(struct meeting *meeting, int role, const uint64_t *host)
{
    for (int i = 0; meeting->holders[role] < 0 && i < meeting->everyone.size; i++) {
        struct attendee *attendee = &meeting->attendees[i];
        if (attendee->role == STATUS_SPARE && (!host || attendee->host == *host)) {
            attendee->role = role;
            meeting->holders[role] = i;
        }
    }
}

static void assign_roles(const struct crew *crew, struct meeting *meeting)
{
    for (int role = 0; role < roles(crew); role++)
        meeting->holders[role] = -1;
    for (int i = 0; i < meeting->everyone.size; i++)
        if (meeting->attendees[i].role != STATUS_SPARE)
            meeting->holders[meeting->attendees[i].role] = i;
    meeting->has_witness = false;
    for (int role = 0; role < roles(crew); role++)
        meeting->has_witness |= meeting->holders[role] >= 0;
    /* A spare on the dead rank's own host finds its store there, and keeps the groups as they are.
     */
    for (int role = 0; role < roles(crew); role++)
        promote(meeting, role, &crew->hosts[role]);
    for (int role = 0; role < roles(crew); role++) {
        meeting->memory.displaced |= meeting->holders[role] < 0;
        promote(meeting, role, NULL);
        if (meeting->holders[role] < 0)
            meeting->unfilled[meeting->unfilled_count++] = role;
    }
}

static void split(struct meeting *meeting, int role, int limit, MPI_Comm *comm)
{
    struct team *everyone = &meeting->everyone;
    int colour = role != STATUS_SPARE && role < limit ? 0 : MPI_UNDEFINED;
    if (!everyone->broken)
        team_call(everyone, ompi_split(everyone->comm, colour, role, comm));
}

static bool is_fruitful(const struct meeting *meeting)
{
    return !meeting->memory.finished && !meeting->memory.unsafe && meeting->has_witness &&
           meeting->unfilled_count == 0;
}

static void hold(const struct crew *crew, struct meeting *meeting)
{
    struct team *everyone = &meeting->everyone;
    struct attendee self = {crew->role, 0, crew->host, crew->domain, crew->memory};
    meeting->memory = (struct crew_memory){0};
    meeting->unfilled_count = 0;
    meeting->team = meeting->working = meeting->application = MPI_COMM_NULL;
    if (team_call(everyone, PMPI_Allgather(&self, sizeof self, MPI_BYTE, meeting->attendees,
                                           sizeof self, MPI_BYTE, everyone->comm)))
        return;
    for (int i = 0; i < everyone->size; i++)
        merge(&meeting->memory, &meeting->attendees[i]);
    assign_roles(crew, meeting);
    if (!is_fruitful(meeting))
        return;
    int role = meeting->attendees[everyone->rank].role;
    split(meeting, role, roles(crew), &meeting->team);
    CRASH_POINT("repair.half-split");
    split(meeting, role, crew->workers, &meeting->application);
    if (crew->separate_workers)
        split(meeting, role, crew->workers, &meeting->working);
}

static void list_former(struct crew *crew)
{
    const struct team *teams[] = {&crew->own_working, &crew->team, &crew->everyone};
    crew->former_count = 0;
    if (crew->team.size && crew->application != MPI_COMM_NULL)
        crew->former[crew->former_count++] = crew->application;
    for (size_t i = 0; i < sizeof teams / sizeof teams[0]; i++)
        if (teams[i]->size && (crew->repairable || !teams[i]->broken))
            crew->former[crew->former_count++] = teams[i]->comm;
}

void crew_free_former(struct crew *crew)
{
    for (int i = 0; i < crew->former_count; i++)
        PMPI_Comm_free(&crew->former[i]);
    crew->former_count = 0;
}

static void adopt(struct crew *crew, const struct meeting *meeting)
{
    crew->role = meeting->attendees[meeting->everyone.rank].role;
    crew->application = meeting->application;
    crew->first_worker = meeting->holders[0];
    crew->spare_count = 0;
    for (int i = 0; i < meeting->everyone.size; i++) {
        const struct attendee *attendee = &meeting->attendees[i];
        if (attendee->role == STATUS_SPARE) {
            crew->spares[crew->spare_count++] = i;
        } else {
            crew->hosts[attendee->role] = attendee->host;
            crew->domains[attendee->role] = attendee->domain;
        }
    }
    crew->reach = REACH_HOST;
    for (int role = 1; role < roles(crew); role++)
        if (crew->hosts[role] != crew->hosts[0])
            crew->reach = REACH_NETWORK;
    crew->working = &crew->team;
    if (meeting->team != MPI_COMM_NULL)
        team_adopt(&crew->team, meeting->team, crew->repairable);
    if (meeting->working != MPI_COMM_NULL) {
        team_adopt(&crew->own_working, meeting->working, crew->repairable);
        crew->working = &crew->own_working;
    }
}

static int gather_survivors(struct crew *crew, MPI_Comm *survivors)
{
    if (!crew->repairable) {
        wait_begin_own();
        int result = PMPI_Comm_dup(crew->parent, survivors);
        wait_end(WAIT_COMPLETED);
        return result;
    }
    if (!crew->origin.size) {
        int result = ulfm_shrink(crew->parent, survivors);
        if (result)
            return result;
        team_adopt(&crew->origin, *survivors, true);
    }
    return ulfm_shrink(crew->origin.comm, survivors);
}

/* Meets until a meeting ends with no new death. */
static int convene(struct crew *crew, struct meeting *meeting, struct problem *problem)
{
    for (bool agreed = false; !agreed; manager_beat()) {
        MPI_Comm survivors;
        if (gather_survivors(crew, &survivors))
            return fail(problem, FTCKPT_ERR_FAULT, "MPI could not gather the surviving ranks");

        team_adopt(&meeting->everyone, survivors, crew->repairable);
        CRASH_POINT("repair.shrunk");
        hold(crew, meeting);
        CRASH_POINT("repair.split");
        if (!crew->repairable && meeting->everyone.broken)
            return fail(problem, FTCKPT_ERR_FAULT, "a rank failed while the job was starting");
        agreed = !crew->repairable || ulfm_agree(crew->origin.comm, !meeting->everyone.broken);
    }
    if (is_fruitful(meeting))
        list_former(crew);
    crew->everyone = meeting->everyone;
    crew->memory = meeting->memory;
    if (is_fruitful(meeting))
        adopt(crew, meeting);
    if (is_fruitful(meeting) || meeting->memory.finished)
        return FTCKPT_OK;
    if (meeting->memory.unsafe)
        return fail(problem, FTCKPT_ERR_FAULT, "a message in flight could not be stopped");
    if (!meeting->has_witness)
        return fail(problem, FTCKPT_ERR_FAULT, "every worker died at once");
    struct problem list;
    return fail(problem, FTCKPT_ERR_FAULT, "no spare is left for rank%s %s",
                meeting->unfilled_count > 1 ? "s" : "",
                error_list_ranks(meeting->unfilled, meeting->unfilled_count, &list));
}

int crew_meet(struct crew *crew, struct problem *problem)
{
    int size;
    PMPI_Comm_size(crew->parent, &size);
    if (!crew->hosts) {
        crew->hosts = calloc((size_t)size, sizeof *crew->hosts);
        crew->domains = calloc((size_t)size, sizeof *crew->domains);
        crew->spares = calloc((size_t)size, sizeof *crew->spares);
    }
    struct meeting meeting = {.attendees = calloc((size_t)size, sizeof *meeting.attendees),
                              .holders = calloc((size_t)size, sizeof *meeting.holders),
                              .unfilled = calloc((size_t)size, sizeof *meeting.unfilled)};
    int code = crew->hosts && crew->domains && crew->spares && meeting.attendees &&
                       meeting.holders && meeting.unfilled
                   ? convene(crew, &meeting, problem)
                   : fail(problem, FTCKPT_ERR_FAULT, "out of memory while gathering the ranks");
    free(meeting.attendees);
    free(meeting.holders);
    free(meeting.unfilled);
    return code;
}

bool crew_has_idle_member(const struct crew *crew, MPI_Comm comm)
{
    int size, found = MPI_UNDEFINED;
    MPI_Group parent, group;
    PMPI_Comm_size(crew->parent, &size);
    PMPI_Comm_group(crew->parent, &parent);
    PMPI_Comm_group(comm, &group);
    for (int rank = crew->workers; rank < size && found == MPI_UNDEFINED; rank++)
        PMPI_Group_translate_ranks(parent, 1, &rank, group, &found);
    PMPI_Group_free(&parent);
    PMPI_Group_free(&group);
    return found != MPI_UNDEFINED;
}

int crew_count_neighbours(const struct crew *crew)
{
    int neighbours = 0;
    for (int role = 0; role < crew->workers; role++)
        neighbours += crew->hosts[role] == crew->host;
    return neighbours;
}

void crew_disband(struct crew *crew)
{
    if (!crew->repairable) {
        list_former(crew);
        crew_free_former(crew);
    }
    free(crew->hosts);
    free(crew->domains);
    free(crew->spares);
    *crew = (struct crew){0};
}
