#include "libftckpt/core/error.h"

#include "common/hostlist.h"
#include "libftckpt/core/manager.h"

enum {
    SPELLED_OUT_RANKS = 16,
    FOLDED_LIST_SIZE = 256
};

static struct problem last_error;

void error_record(const struct problem *problem, bool print)
{
    last_error = *problem;
    if (print)
        manager_print(problem->text);
}

const char *error_list_ranks(const int *ranks, size_t count, struct problem *list)
{
    list->text[0] = '\0';
    if (count > SPELLED_OUT_RANKS)
        return hostlist_fold_numbers(ranks, count, list->text, FOLDED_LIST_SIZE);
    for (size_t i = 0; i < count; i++)
        problem_describe(list, "%s%s%d", list->text, i ? ", " : "", ranks[i]);
    return list->text;
}

const char *ftckpt_last_error(void)
{
    return last_error.text;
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
