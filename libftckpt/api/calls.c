#include "libftckpt/api/calls.h"

#include "libftckpt/intercept/wrappers.h"

struct session session;

int call_report(int code)
{
    if (code == FTCKPT_ERR_FAULT)
        return session_handle_fault(&session);
    if (code < 0)
        error_record(&session.problem, session_is_reporter(&session));
    return code;
}

int call_report_own(int code)
{
    if (code < 0)
        error_record(&session.problem, true);
    return code;
}

int call_admit(const char *call)
{
    /* The program may have opened a library that calls MPI. */
    if (session.repair || sidecar_is_present())
        wrappers_install();
    if (session.active)
        return session.failure;
    problem_describe(&session.problem, "%s must come after ftckpt_init, or inside ftckpt_run",
                     call);
    error_record(&session.problem, session_is_reporter(&session));
    return FTCKPT_ERR_ORDER;
}

const char *ftckpt_last_error(void)
{
    return error_last();
}

const char *ftckpt_strerror(int code)
{
    switch (code) {
    case FTCKPT_OK:
        return "success";
    case FTCKPT_FRESH:
        return "there is no checkpoint";
    case FTCKPT_HALT:
        return "the state is saved and the job is halting";
    case FTCKPT_DUE:
        return "a checkpoint is due";
    case FTCKPT_ERR_ARGUMENT:
        return "an argument is wrong";
    case FTCKPT_ERR_ORDER:
        return "the call is not allowed at this point";
    case FTCKPT_ERR_SETTING:
        return "a setting is wrong or cannot be met";
    case FTCKPT_ERR_MEMORY:
        return "out of memory";
    case FTCKPT_ERR_STORE:
        return "the store cannot be used or is full";
    case FTCKPT_ERR_REGION:
        return "a region is unknown or differs from the stored one";
    case FTCKPT_ERR_LOST:
        return "no checkpoint can be restored";
    case FTCKPT_ERR_FAULT:
        return "a rank failed and the job cannot be repaired in place";
    case FTCKPT_ERR_REJECTED:
        return "the application rejected the checkpoint";
    default:
        return "unknown code";
    }
}
