#include "libftckpt/checkpoint/choice.h"

struct generation choice_newer(struct generation best, struct generation other, uint64_t min_run,
                               struct generation ceiling)
{
    bool is_allowed = other.run >= min_run &&
                      (!generation_exists(ceiling) || generation_compare(other, ceiling) < 0);
    return is_allowed && generation_compare(other, best) > 0 ? other : best;
}

int choice_make(const struct choice *choice, struct problem *fallback, struct problem *problem)
{
    struct generation candidate = choice->ceiling, avoided = {0};
    bool was_rejected = generation_exists(choice->ceiling);
    int code;
    problem_describe(fallback, "%s",
                     was_rejected ? "the application rejected the newest checkpoint" : "");
    while (!(code = choice->find(choice->context, candidate, &candidate)) &&
           generation_exists(candidate)) {
        if (generation_compare(candidate, choice->avoid) == 0) {
            avoided = candidate;
            continue;
        }
        code = choice->restore(choice->context, candidate, problem);
        if (!code && generation_exists(avoided))
            problem_describe(fallback, "the job keeps crashing from its newest checkpoint");
        if (code != FTCKPT_ERR_LOST)
            return code;
        if (choice->relaunch_finds_more)
            return fail(problem, FTCKPT_ERR_FAULT,
                        "a rank has moved away from its store, which only a relaunch can reach");
        if (!fallback->text[0])
            *fallback = *problem;
    }
    if (code)
        return code;
    if (generation_exists(avoided)) {
        fallback->text[0] = '\0';
        return choice->restore(choice->context, avoided, problem);
    }
    if (!fallback->text[0] || (choice->can_start_over && !was_rejected))
        return FTCKPT_FRESH;
    return fail(problem, FTCKPT_ERR_LOST, "%s; no older checkpoint is whole", fallback->text);
}
