#include "libftckpt/base/error.h"

#include "common/hostlist.h"
#include "libftckpt/base/sidecar.h"

enum {
    SPELLED_OUT_RANKS = 16,
    FOLDED_LIST_SIZE = 256
};

static struct problem last_error;

void error_record(const struct problem *problem, bool print)
{
    last_error = *problem;
    if (print)
        sidecar_print(problem->text);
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

const char *error_last(void)
{
    return last_error.text;
}
