#include "libftckpt/checkpoint/choice.h"

#include <criterion/criterion.h>
#include <string.h>

/* A letter for each generation from 1 up: whole, lost, or a fault while it is restored. */
static const char *stored;
static char tried[8];
static struct problem fallback, problem;

static struct generation numbered(size_t sequence)
{
    return (struct generation){.run = 1, .sequence = (uint32_t)sequence};
}

static int find(void *unused, struct generation ceiling, struct generation *candidate)
{
    (void)unused;
    *candidate = (struct generation){0};
    for (size_t sequence = 1; sequence <= strlen(stored); sequence++)
        *candidate = choice_newer(*candidate, numbered(sequence), 0, ceiling);
    return FTCKPT_OK;
}

static int restore(void *unused, struct generation candidate, struct problem *why)
{
    (void)unused;
    char state = stored[candidate.sequence - 1];
    tried[strlen(tried)] = (char)('0' + candidate.sequence);
    if (state == 'l')
        return fail(why, FTCKPT_ERR_LOST, "%u is lost", candidate.sequence);
    return state == 'f' ? FTCKPT_ERR_FAULT : FTCKPT_OK;
}

static int choose(const char *generations, struct choice choice)
{
    stored = generations;
    memset(tried, 0, sizeof tried);
    choice.find = find;
    choice.restore = restore;
    return choice_make(&choice, &fallback, &problem);
}

Test(choice, the_newest_whole_generation_is_taken)
{
    cr_assert_eq(choose("ww", (struct choice){0}), FTCKPT_OK);
    cr_assert_str_eq(tried, "2");
    cr_assert_str_empty(fallback.text);

    cr_assert_eq(choose("wll", (struct choice){0}), FTCKPT_OK);
    cr_assert_str_eq(tried, "321");
    cr_assert_str_eq(fallback.text, "3 is lost");
}

Test(choice, a_lost_checkpoint_is_no_first_start)
{
    cr_assert_eq(choose("", (struct choice){0}), FTCKPT_FRESH);
    cr_assert_eq(choose("ll", (struct choice){0}), FTCKPT_ERR_LOST);
    cr_assert_str_eq(problem.text, "2 is lost; no older checkpoint is whole");
}

Test(choice, a_replayed_session_may_start_over_unless_it_rejected_a_checkpoint)
{
    struct choice choice = {.can_start_over = true};
    cr_assert_eq(choose("l", choice), FTCKPT_FRESH);
    choice.ceiling = numbered(1);
    cr_assert_eq(choose("w", choice), FTCKPT_ERR_LOST);
}

Test(choice, a_rejected_generation_is_not_tried_again)
{
    cr_assert_eq(choose("ww", (struct choice){.ceiling = numbered(2)}), FTCKPT_OK);
    cr_assert_str_eq(tried, "1");
    cr_assert_str_eq(fallback.text, "the application rejected the newest checkpoint");
}

Test(choice, one_to_avoid_comes_last)
{
    struct choice choice = {.avoid = numbered(2)};
    cr_assert_eq(choose("ww", choice), FTCKPT_OK);
    cr_assert_str_eq(tried, "1");
    cr_assert_str_eq(fallback.text, "the job keeps crashing from its newest checkpoint");

    cr_assert_eq(choose("lw", choice), FTCKPT_OK);
    cr_assert_str_eq(tried, "12");
    cr_assert_str_empty(fallback.text);
}

Test(choice, no_work_is_given_up_that_a_relaunch_could_keep)
{
    cr_assert_eq(choose("wl", (struct choice){.relaunch_finds_more = true}), FTCKPT_ERR_FAULT);
    cr_assert_str_eq(tried, "2");
    cr_assert_eq(choose("wf", (struct choice){0}), FTCKPT_ERR_FAULT);
    cr_assert_str_eq(tried, "2");
}

Test(choice, a_stale_run_is_never_a_candidate)
{
    struct generation none = {0}, other = {.run = 9};
    cr_assert_not(generation_exists(choice_newer(none, other, 10, none)));
    cr_assert_eq(choice_newer(none, other, 9, none).run, 9);
}
