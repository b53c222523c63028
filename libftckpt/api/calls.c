#include "libftckpt/api/calls.h"

#include "libftckpt/intercept/wrappers.h"
#include "libftckpt/output/rollback.h"

struct session session = {.release_output = output_release};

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
    else
        wrappers_install_for_files();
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
    static const char *const notices[] = {
        [FTCKPT_OK] = "success",
        [FTCKPT_FRESH] = "there is no checkpoint",
        [FTCKPT_HALT] = "the state is saved and the job is halting",
        [FTCKPT_DUE] = "a checkpoint is due",
    };
    static const char *const errors[] = {
        [-FTCKPT_ERR_ARGUMENT] = "an argument is wrong",
        [-FTCKPT_ERR_ORDER] = "the call is not allowed at this point",
        [-FTCKPT_ERR_SETTING] = "a setting is wrong or cannot be met",
        [-FTCKPT_ERR_MEMORY] = "out of memory",
        [-FTCKPT_ERR_STORE] = "the store cannot be used or is full",
        [-FTCKPT_ERR_REGION] = "a region is unknown or differs from the stored one",
        [-FTCKPT_ERR_LOST] = "no checkpoint can be restored",
        [-FTCKPT_ERR_FAULT] = "a rank failed and the job cannot be repaired in place",
        [-FTCKPT_ERR_REJECTED] = "the application rejected the checkpoint",
    };
    if (code < FTCKPT_ERR_REJECTED || code > FTCKPT_DUE)
        return "unknown code";
    return code < 0 ? errors[-code] : notices[code];
}
