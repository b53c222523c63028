/* The public calls that take checkpoints. */
#include "libftckpt/api/calls.h"
#include "libftckpt/api/restore.h"
#include "libftckpt/checkpoint/checkpoint.h"
#include "libftckpt/checkpoint/idle.h"
#include "libftckpt/checkpoint/injector.h"
#include "libftckpt/checkpoint/slots.h"
#include "libftckpt/checkpoint/streams.h"
#include "libftckpt/hdf5/parallel.h"
#include "libftckpt/hdf5/serial.h"
#include "libftckpt/ulfm/hold.h"

static struct problem *const problem = &session.problem;

static uint64_t next_step; /* if the present one is as long a stride as the last */

void call_finish_step(void)
{
    if (session.pacing.started && !session.halted)
        sidecar_page->step = (int64_t)next_step;
}

static int report_checkpoint(int code)
{
    return code == FTCKPT_ERR_FAULT ? call_report(code) : checkpoint_report(&session, code);
}

static int only_faults(int code)
{
    return code == FTCKPT_ERR_FAULT ? code : FTCKPT_OK;
}

static int arrive(const char *call, int64_t step)
{
    int code = call_admit(call);
    if (code)
        return code;
    if (session.must_restore) {
        problem_describe(problem,
                         "%s was called before ftckpt_restore, though there is a checkpoint of "
                         "step %lld; restore it first",
                         call, (long long)session.last.step);
        code = session_give_up(&session, FTCKPT_ERR_ORDER);
        session.failure = FTCKPT_OK;
        return code;
    }
    if ((code = restore_conclude()))
        return code;
    session.last.verified = false;
    sidecar_page->step = step;
    sidecar_page->epoch = status_epoch(session.number, session.members.shared.epoch);
    sidecar_enter(PHASE_COMPUTING);
    hdf5_serial_step();
    return call_report(injector_fire(&session, step));
}

static int flush_hdf5(void)
{
    hdf5_serial_flush();
    int64_t has_other_user = hdf5_parallel_has_other_user();
    if (comm_max(session.members.working, &has_other_user, 1))
        return FTCKPT_ERR_FAULT;
    hdf5_parallel_flush(has_other_user);
    return FTCKPT_OK;
}

static int take(int64_t step, int code)
{
    struct problem own = *problem;
    sidecar_enter(PHASE_CHECKPOINTING);
    if (only_faults(report_checkpoint(checkpoint_wait(&session))))
        return FTCKPT_ERR_FAULT;
    if (call_report(restore_look_ahead()))
        return FTCKPT_ERR_FAULT;
    session.owes_checkpoint = false;
    *problem = own;
    streams_flush();
    if (call_report(flush_hdf5()))
        return FTCKPT_ERR_FAULT;
    idle_command_parity_ranks(&session, (struct command){.kind = COMMAND_CHECKPOINT, .step = step});
    code = checkpoint_take(&session, step, code);
    pacing_attempted(&session.pacing, step);
    sidecar_enter(PHASE_COMPUTING);
    return report_checkpoint(code);
}

int call_checkpoint(const char *call, int64_t step, int code)
{
    int refusal = arrive(call, step);
    if (!session.pacing.started) /* a program without ftckpt_step has only these for steps */
        sidecar_end_step();
    return refusal ? refusal : take(step, code);
}

int call_pace(const char *call, int64_t step, enum pace *pace)
{
    *pace = PACE_GO_ON;
    int code = session.halted ? FTCKPT_HALT : arrive(call, step);
    if (code)
        return code;
    sidecar_end_step();
    bool rises = session.pacing.calls > 0 && step > session.pacing.previous_step;
    next_step =
        (uint64_t)step + (rises ? (uint64_t)step - (uint64_t)session.pacing.previous_step : 1);
    if (!session.pacing.started)
        slots_prefault(&session, true);
    if (only_faults(report_checkpoint(checkpoint_advance(&session))))
        return FTCKPT_ERR_FAULT;
    code = pacing_step(&session.pacing, session.members.working, step, session.regions.bytes, pace,
                       problem);
    if (session.owes_checkpoint && *pace == PACE_GO_ON)
        *pace = PACE_CHECKPOINT;
    return code == FTCKPT_ERR_ARGUMENT ? session_give_up(&session, code) : call_report(code);
}

int call_paced_checkpoint(int64_t step, enum pace pace, int code)
{
    code = take(step, code);
    if (pace != PACE_HALT)
        return only_faults(code);
    code = code ? code : report_checkpoint(checkpoint_wait(&session));
    session.pacing.halt_failed = code != FTCKPT_OK;
    if (code)
        return only_faults(code);
    if ((code = hold_for_move(&session, step)) != FTCKPT_HALT)
        return call_report(code);
    session.halted = true;
    if (session_is_leader(&session))
        sidecar_send((struct status_note){
            .kind = NOTE_HALTED, .generation = session.last.generation, .step = step});
    return FTCKPT_HALT;
}

int ftckpt_checkpoint(int64_t step)
{
    return call_checkpoint(__func__, step, FTCKPT_OK);
}

int ftckpt_step(int64_t step)
{
    enum pace pace;
    int code = call_pace(__func__, step, &pace);
    return code || pace == PACE_GO_ON ? code : call_paced_checkpoint(step, pace, FTCKPT_OK);
}

int ftckpt_expect(double seconds)
{
    if (!(seconds >= 0))
        return call_report_own(fail(problem, FTCKPT_ERR_ARGUMENT,
                                    "ftckpt_expect needs a time of 0 s or more, not %g", seconds));
    sidecar_expect(seconds);
    return FTCKPT_OK;
}

int ftckpt_wait(void)
{
    int code = call_admit(__func__);
    if (code)
        return code;
    /* Some ranks may have seen the end already, in a step, and all must give the same answer. */
    if (session.writing.active)
        return report_checkpoint(checkpoint_wait(&session));
    return session.settings.async ? session.writing.code : FTCKPT_OK;
}

int ftckpt_last_cost(struct ftckpt_cost *cost)
{
    int code = call_admit(__func__);
    if (code)
        return code;
    if (!cost)
        return call_report_own(
            fail(problem, FTCKPT_ERR_ARGUMENT, "ftckpt_last_cost needs a place for the cost"));
    if (session.cost.store_bytes == 0)
        return FTCKPT_FRESH;
    *cost = session.cost;
    return FTCKPT_OK;
}
