#include "libftckpt/checkpoint/session.h"

#include "common/clock.h"
#include "libftckpt/base/mpich_shm.h"
#include "libftckpt/checkpoint/earlier.h"
#include "libftckpt/comm/ulfm.h"
#include "libftckpt/hdf5/parallel.h"
#include "libftckpt/hdf5/serial.h"
#include "libftckpt/intercept/overrides.h"
#include "libftckpt/store/checksum.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* What one session hands on to the next. */
static struct {
    uint32_t sessions;
    bool warned_of_file;
    uint8_t injected[INJECT_MAX / CHAR_BIT];
} process;

static uint64_t hash_text(const char *text)
{
    return checksum_record(0, text, strlen(text));
}

static int check_modes(const struct session *session, struct problem *problem)
{
    const struct settings *settings = &session->settings;
    if (!session->has_body && settings->spares > 0)
        return fail(problem, FTCKPT_ERR_SETTING,
                    "--spares needs a program that uses ftckpt_run; this one calls ftckpt_init, "
                    "which recovers by relaunch");
    if (!session->has_body && settings->scheme == SCHEME_RAID4)
        return fail(problem, FTCKPT_ERR_SETTING,
                    "raid4 needs a program that uses ftckpt_run; this one calls ftckpt_init");
    if (settings->spares > 0 && !ulfm_is_on())
        return fail(problem, FTCKPT_ERR_SETTING,
                    "--spares needs Open MPI 5 with ULFM switched on, as ftrun does; without it "
                    "only relaunch recovery is available");
    if (settings->lean && (settings->async || settings->incremental))
        return fail(problem, FTCKPT_ERR_SETTING,
                    "--lean keeps a single copy, so it cannot be combined with --%s",
                    settings->async ? "async" : "incremental");
    if (settings->scheme == SCHEME_RAID4 && settings->stride)
        return fail(problem, FTCKPT_ERR_SETTING, "raid4 finds its own groups: leave --stride out");
    return FTCKPT_OK;
}

static int count_roles(struct session *session, int size, struct membership *members,
                       struct problem *problem)
{
    const struct settings *settings = &session->settings;
    int roles = size - settings->spares, parity_ranks = 0;
    if (settings->scheme == SCHEME_RAID4)
        parity_ranks = session->launch.parity_ranks
                           ? session->launch.parity_ranks
                           : (roles + settings->group_size) / (settings->group_size + 1);
    if (parity_ranks < 0 || roles - parity_ranks < 1)
        return fail(problem, FTCKPT_ERR_SETTING,
                    "%d processes leave no worker beside %d spares and %d parity keepers", size,
                    settings->spares, parity_ranks);
    members->workers = roles - parity_ranks;
    members->parity_ranks = parity_ranks;
    members->repairable = settings->spares > 0;
    members->separate_workers = settings->async || parity_ranks > 0;
    return FTCKPT_OK;
}

static int configure(struct session *session, int size, struct problem *problem)
{
    int code = sidecar_attach(&session->launch, problem);
    if (code)
        return code;
    if (process.sessions > UINT16_MAX)
        return fail(problem, FTCKPT_ERR_ORDER,
                    "a program may call ftckpt_init or ftckpt_run at most %d times",
                    UINT16_MAX + 1);
    if (settings_from_environment(&session->settings, problem) < 0 ||
        (session->injection_count =
             inject_parse(session->settings.inject, session->injections, problem)) < 0)
        return FTCKPT_ERR_SETTING;
    code = check_modes(session, problem);
    return code ? code : count_roles(session, size, &session->members, problem);
}

/* One at a time: Open MPI searches the whole group for each rank. */
static int translate_rank(MPI_Comm from, int rank, MPI_Comm to)
{
    int size, translated = MPI_UNDEFINED;
    PMPI_Comm_size(from, &size);
    if (rank < 0 || rank >= size || from == to)
        return rank < size ? rank : -1;
    MPI_Group source, target;
    PMPI_Comm_group(from, &source);
    PMPI_Comm_group(to, &target);
    PMPI_Group_translate_ranks(source, 1, &rank, target, &translated);
    PMPI_Group_free(&source);
    PMPI_Group_free(&target);
    return translated == MPI_UNDEFINED ? -1 : translated;
}

int session_role_named(const struct session *session, int name)
{
    int role = translate_rank(MPI_COMM_WORLD, name, session->members.parent);
    return role < session->members.comm.size ? role : -1;
}

bool session_spans_the_job(const struct session *session)
{
    int size, world_size;
    PMPI_Comm_size(session->members.parent, &size);
    PMPI_Comm_size(MPI_COMM_WORLD, &world_size);
    return size == world_size;
}

uint64_t session_own_run(const struct session *session, uint64_t earliest)
{
    enum {
        SIGNATURES = 4096
    };
    if (session_spans_the_job(session))
        return earliest;
    return earliest + ((uint64_t)session->first_name - earliest) % SIGNATURES;
}

static void init_membership(struct session *session, struct membership *members, MPI_Comm comm,
                            int rank)
{
    char host[HOST_NAME_MAX + 1] = "";
    gethostname(host, sizeof host - 1);
    members->parent = comm;
    members->role = rank < members->workers + members->parity_ranks ? rank : STATUS_SPARE;
    members->location = (struct location){
        hash_text(host), hash_text(session->launch.domain ? session->launch.domain : host)};
    members->shared.run = (uint64_t)(clock_wall() * 1e6);
    members->shared.session = (uint16_t)process.sessions;
    memcpy(members->shared.injected, process.injected, sizeof process.injected);
    if (session_own_run(session, session->launch.commit.run) == session->launch.commit.run)
        members->shared.committed = session->launch.commit;
}

/*
 * A setting that one rank lacks would have the ranks wait for each other for ever, in the first
 * membership round already. So this comes before it, on the program's own communicator.
 */
static int compare_settings(struct session *session, struct comm *comm, int code,
                            struct problem *problem)
{
    const struct settings *settings = &session->settings;
    int64_t shared[] = {settings->scheme,
                        settings->stride,
                        settings->group_size,
                        settings->parity,
                        settings->spares,
                        settings->fresh + 2 * settings->resume_anyway + 4 * settings->min_ranks,
                        settings->interval.steps,
                        settings->async + 2 * settings->incremental + 4 * settings->lean,
                        session->injection_count,
                        (int64_t)hash_text(settings->job ? settings->job : "")};
    int64_t hash = (int64_t)checksum_record(0, shared, sizeof shared), extremes[] = {hash, ~hash};
    code = comm_agree_on(comm, code, problem, extremes, 2);
    if (!code && extremes[0] != ~extremes[1])
        return fail(problem, FTCKPT_ERR_SETTING,
                    "the ranks have different FTCKPT_* settings; mpirun passes one on with -x");
    return code;
}

int session_update_members(struct session *session, struct problem *problem)
{
    struct membership *members = &session->members;
    bool was_spare = members->role == STATUS_SPARE;
    int code = membership_update(members, problem);
    session->pacing.nodes = members->host_count;
    if (was_spare && members->role != STATUS_SPARE) {
        sidecar_page->rank = session->name =
            translate_rank(members->parent, members->role, MPI_COMM_WORLD);
        sidecar_send((struct status_note){.kind = NOTE_PROMOTED});
    }
    return code;
}

int session_begin(struct session *session, MPI_Comm comm, bool has_body)
{
    *session = (struct session){session->release_output, .active = true, .has_body = has_body};
    struct problem *problem = &session->problem;
    int rank, size;
    PMPI_Comm_rank(comm, &rank);
    PMPI_Comm_size(comm, &size);
    session->members.workers = size;
    int code = configure(session, size, problem);
    session->first_name = translate_rank(comm, 0, MPI_COMM_WORLD);
    PMPI_Comm_rank(MPI_COMM_WORLD, &session->name);
    init_membership(session, &session->members, comm, rank);
    pacing_init(&session->pacing, &session->settings, &session->launch, pacing_system_clock);
    sidecar_page->rank = session->members.role == STATUS_SPARE ? STATUS_SPARE : session->name;
    sidecar_enter(PHASE_RECOVERING);

    struct comm all = {.mpi = comm, .rank = rank, .size = size};
    /* A rank that has died already is a matter for the membership round. */
    code = compare_settings(session, &all, code, problem);
    if (code && code != FTCKPT_ERR_FAULT)
        return code;
    if (session_update_members(session, problem))
        return FTCKPT_ERR_FAULT;
    session->number = session->members.shared.session;
    process.sessions = session->number + 1U;
    hdf5_parallel_enable(comm);
    if (sidecar_is_present() && session_spans_the_job(session))
        mpich_shm_unlink();
    return FTCKPT_OK;
}

void session_committed(struct session *session)
{
    session->members.shared.committed = session->last.generation;
    overrides_forget_idup();
    earlier_retire(session);
    if (process.warned_of_file || !session_is_leader(session) || !overrides_writes_file())
        return;
    process.warned_of_file = true;
    sidecar_say(NOTE_NOTICE, 0,
                "warning: an MPI_File is open for writing at a checkpoint. It does not roll back, "
                "so a step that is repeated after a fault must write over what it wrote before");
}

int cleanups_push(struct cleanup **list, void (*run)(void *), void *arg, struct problem *problem)
{
    struct cleanup *cleanup = malloc(sizeof *cleanup);
    if (!cleanup)
        return fail_memory(problem);
    *cleanup = (struct cleanup){*list, run, arg};
    *list = cleanup;
    return FTCKPT_OK;
}

void cleanups_run(struct cleanup **list)
{
    while (*list) {
        struct cleanup cleanup = **list;
        free(*list);
        *list = cleanup.next;
        cleanup.run(cleanup.arg);
    }
}

void session_run_cleanups(struct session *session)
{
    cleanups_run(&session->cleanups);
}

void session_forget(struct session *session)
{
    regions_clear(&session->regions);
    regions_clear(&session->fetched);
    session->has_placed_all = session->owes_checkpoint = session->has_looked_ahead = false;
    cleanups_run(&session->allocations);
    if (session->resident)
        session->resident->taken = false;
    session->resident = NULL;
    session->resident_bytes = session->prefaulted_bytes = 0;
    session->failure = FTCKPT_OK;
    session->halted = false;
}

void session_end(struct session *session)
{
    hdf5_serial_flush();
    prefault_stop(&session->prefault);
    session_forget(session);
    earlier_remember(session);
    memcpy(process.injected, session->members.shared.injected, sizeof process.injected);
    exchange_release(&session->exchange);
    incremental_release(&session->incremental);
    views_clear(&session->views);
    sources_close(&session->last.sources);
    orphans_close(&session->orphans);
    store_close(session->store);
    store_close(session->prepared);
    membership_release(&session->members);
    *session = (struct session){.release_output = session->release_output};
    sidecar_enter(PHASE_FINISHED);
}

bool session_is_reporter(const struct session *session)
{
    int started = 0, ended = 0, rank = 0;
    if (session->active)
        return session_is_leader(session);
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (started && !ended)
        PMPI_Comm_rank(MPI_COMM_WORLD, &rank);
    return rank == 0;
}

int session_handle_fault(struct session *session)
{
    if (session->repair) {
        session->repair(session);
        return FTCKPT_ERR_FAULT;
    }
    problem_describe(&session->problem, "a rank failed, and the job has no spares");
    return session_give_up(session, FTCKPT_ERR_FAULT);
}

static enum status_note_kind note_for(int code)
{
    if (code == FTCKPT_ERR_STORE || code == FTCKPT_ERR_MEMORY || code == FTCKPT_ERR_REJECTED)
        return NOTE_FAILED;
    return code == FTCKPT_ERR_FAULT  ? NOTE_RELAUNCH
           : code == FTCKPT_ERR_LOST ? NOTE_LOST
                                     : NOTE_MISUSED;
}

int session_give_up(struct session *session, int code)
{
    session->failure = code;
    error_record(&session->problem, false);
    bool lost_rank = code == FTCKPT_ERR_FAULT;
    /* After a fault, rank 0 may be the one that is gone. */
    if (lost_rank ? session->members.everyone.rank == 0 || sidecar_is_present()
                  : session_is_reporter(session))
        sidecar_say(session->cannot_regroup ? NOTE_FAILED : note_for(code), 0, "%s",
                    session->problem.text);
    if (lost_rank)
        sidecar_await_relaunch();
    return code;
}
