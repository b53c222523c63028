/* The two ways in: ftckpt_init with ftckpt_finalize, and ftckpt_run with its loop of repairs. */
#include "common/clock.h"
#include "common/crash.h"
#include "libftckpt/core/checkpoint.h"
#include "libftckpt/core/recovery.h"
#include "libftckpt/injob/headroom.h"
#include "libftckpt/injob/intercept.h"
#include "libftckpt/injob/quarantine.h"
#include "libftckpt/injob/standby.h"
#include "libftckpt/injob/ulfm.h"
#include "libftckpt/redundancy/strays.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <unistd.h>

static struct problem *const problem = &session.problem;
static struct crew *const crew = &session.crew;

static struct {
    ftckpt_body_f body;
    void *arg;
    void (*leave)(void);
    jmp_buf restart;
    bool has_met; /* the body was left, and the meeting was held on the way */
    int meeting_code;
    double faulted_at;
    bool has_run, ended_as_spare;
    struct footprint footprint;
    MPI_Errhandler wanted_handler;
    int first_optind;
} run;

static int admit_start(const char *call, MPI_Comm comm)
{
    int started, ended, inter = 0, code = FTCKPT_OK;
    MPI_Initialized(&started);
    MPI_Finalized(&ended);
    if (!started || ended)
        code =
            fail(problem, FTCKPT_ERR_ORDER, "%s must come between MPI_Init and MPI_Finalize", call);
    else if (session.active)
        code =
            fail(problem, FTCKPT_ERR_ORDER, "%s was called while ftckpt is already running", call);
    else if (comm == MPI_COMM_NULL || PMPI_Comm_test_inter(comm, &inter) || inter)
        code = fail(problem, FTCKPT_ERR_ARGUMENT, "%s needs an intracommunicator", call);
    if (!code || session.active)
        return session_report(code);
    struct launch launch;
    manager_attach(&launch, NULL);
    return session_give_up(code);
}

/* Collective over the team: the largest status, or an error if there was one. */
static int conclude(int *status)
{
    if (crew_is_worker(crew)) {
        manager_enter(PHASE_IDLE);
        checkpoint_wait();
        pacing_stop(&session.pacing, crew->working);
        standby_tell_keepers((struct command){.kind = COMMAND_FINISH});
    }
    int error = session.failure ? session.failure : *status;
    int64_t extremes[] = {*status, -(int64_t)error, session.halted || session.must_restore};
    if (team_max(&crew->team, extremes, 3))
        return FTCKPT_ERR_FAULT;
    *status = (int)(extremes[1] > 0 ? -extremes[1] : extremes[0]);
    session.halted = extremes[2];
    return FTCKPT_OK;
}

/* Under ftrun, only ftrun knows that every rank has ended well. */
static void erase_if_finished(int status)
{
    if (manager_is_present() || status != 0 || session.halted || !session.store)
        return;
    char job_path[PATH_MAX];
    strays_erase(&session.strays);
    store_erase(session.store);
    snprintf(job_path, sizeof job_path, "%s/%s", session.settings.store,
             session.settings.job ? session.settings.job : ".");
    rmdir(job_path);
}

int ftckpt_init(MPI_Comm comm)
{
    double started = clock_now();
    int code = admit_start(__func__, comm);
    if (code)
        return code;
    run.ended_as_spare = false;
    code = session_begin(comm, false);
    code = code ? code : recovery_start(FTCKPT_OK, started);
    return code ? session_give_up(code) : FTCKPT_OK;
}

int ftckpt_finalize(void)
{
    if (!session.active)
        return session_admit(__func__);
    if (session.has_body)
        return session_report(fail(problem, FTCKPT_ERR_ORDER,
                                   "ftckpt_finalize was called inside ftckpt_run; return instead"));
    int status = 0, code = FTCKPT_OK;
    session_run_cleanups();
    if (session.failure != FTCKPT_ERR_FAULT && !(code = session_report(conclude(&status))))
        erase_if_finished(status);
    session_end();
    return code;
}

/* Calls all survivors together, however they are occupied. Returns the meeting's result. */
static int meet(void)
{
    run.faulted_at = clock_now();
    manager_enter(PHASE_REPAIRING);
    if (!crew->memory.finished && crew->role != STATUS_SPARE)
        manager_send((struct status_note){.kind = NOTE_REPAIRING,
                                          .generation = {.epoch = crew->memory.epoch}});
    intercept_muted++;
    crew->memory.unsafe |= !ulfm_revoke_newer();
    checkpoint_wait();
    CRASH_POINT("repair.revoked");
    if (crew->working)
        pacing_stop(&session.pacing, crew->working);
    crew->memory.unsafe |= !crew->memory.finished && !ulfm_settle_requests();
    crew->memory.epoch++;
    int code = session_meet(problem);
    intercept_muted--;
    return code;
}

/* From inside a failed call. Once all have met, no message can still reach the body's memory. */
static void leave_body(void)
{
    session.repair = NULL;
    run.has_met = true;
    run.meeting_code = meet();
    if (run.meeting_code)
        session_give_up(run.meeting_code);
    session.failure = FTCKPT_ERR_FAULT;
    session_run_cleanups();
    if (run.leave)
        run.leave();
    longjmp(run.restart, 1);
}

static void on_mpi_fault(const char *call)
{
    crew->memory.unsafe |= !run.has_met && ulfm_can_lose_id(call);
    if (session.repair)
        leave_body();
    /* In a cleanup after the body has returned. The others must not wait for us. */
    else if (session.active && !run.has_met)
        crew->memory.unsafe |= !ulfm_revoke_newer();
}

static int call_body(void)
{
    PMPI_Comm_set_errhandler(crew->application, run.wanted_handler);
    if (crew->repairable)
        intercept_guard(crew->application);
    if (run.has_run)
        optind = run.first_optind == 1 ? 0 : run.first_optind;
    run.has_run = true;
    run.footprint = footprint_now();
    if (setjmp(run.restart))
        return 0;
    session.repair = crew->repairable ? leave_body : NULL;
    int status = run.body(crew->application, run.arg);
    session.repair = NULL;
    session_run_cleanups();
    return status;
}

static int check_headroom(void)
{
    int neighbours = 0;
    for (int role = 0; role < crew->workers; role++)
        neighbours += crew->hosts[role] == crew->host;
    return run.has_run ? headroom_check(run.footprint, neighbours, problem) : FTCKPT_OK;
}

/* One life of the team, from a meeting to the next fault or to the end, which crew->memory records.
 */
static void take_part(void)
{
    int status = 0;
    session_forget();
    int code = recovery_start(check_headroom(), run.faulted_at);
    if (crew->team.broken)
        return;
    if (code)
        session_give_up(code);
    if (!crew_is_worker(crew))
        standby_keep_parity();
    else if (!code)
        status = call_body();
    if (run.has_met)
        return;
    if (conclude(&status) == FTCKPT_OK) {
        crew->memory.finished = true;
        crew->memory.status = status;
    }
}

/* Not before the cleanups, which may still name the old communicator. */
static void let_go_of_communicators(void)
{
    intercept_muted++;
    crew_free_former(crew);
    quarantine_release_old();
    intercept_muted--;
}

static int serve(void)
{
    for (;;) {
        let_go_of_communicators();
        run.has_met = false;
        if (crew->role == STATUS_SPARE)
            standby_wait_as_spare();
        else if (!crew->everyone.broken)
            take_part();
        if (!crew->repairable && !crew->memory.finished)
            return session.failure ? session.failure : session_report(FTCKPT_ERR_FAULT);
        if (run.has_met && run.meeting_code)
            return run.meeting_code;
        int code = crew->repairable && !run.has_met ? meet() : FTCKPT_OK;
        if (code)
            return session_give_up(code);
        if (crew->memory.finished)
            return crew->memory.status;
    }
}

static void arm(MPI_Comm comm)
{
    struct sigaction pipe_action;
    /* Writing to a dead rank's socket must not kill the survivors. */
    if (sigaction(SIGPIPE, NULL, &pipe_action) == 0 && pipe_action.sa_handler == SIG_DFL)
        signal(SIGPIPE, SIG_IGN);
    intercept_faults(on_mpi_fault);
    intercept_guard(MPI_COMM_SELF);
    intercept_guard(MPI_COMM_WORLD);
    intercept_guard(comm);
    ulfm_remember_communicators();
}

int ftckpt_run_with(MPI_Comm comm, ftckpt_body_f body, void *arg, void (*leave)(void))
{
    int code = admit_start("ftckpt_run", comm);
    if (code)
        return code;
    if (!body)
        return session_report(fail(problem, FTCKPT_ERR_ARGUMENT, "ftckpt_run was given no body"));
    run.body = body;
    run.arg = arg;
    run.leave = leave;
    run.has_run = false;
    run.first_optind = optind;
    run.faulted_at = clock_now();
    PMPI_Comm_get_errhandler(comm, &run.wanted_handler);
    if (ulfm_is_on())
        arm(comm);

    code = session_begin(comm, true);
    bool can_repair = code == FTCKPT_ERR_FAULT && crew->everyone.broken && crew->repairable;
    int status = code && !can_repair ? session_give_up(code) : serve();
    erase_if_finished(status);
    run.ended_as_spare = !crew_is_worker(crew);
    PMPI_Errhandler_free(&run.wanted_handler);
    session_end();
    return status;
}

int ftckpt_run(MPI_Comm comm, ftckpt_body_f body, void *arg)
{
    return ftckpt_run_with(comm, body, arg, NULL);
}

int ftckpt_is_spare(void)
{
    return !session.active && run.ended_as_spare;
}
