#include "sidecar/supervisor/decisions/ladder.h"

#include <signal.h>
#include <stddef.h>
#include <sysexits.h>

#define IN(state) (1U << LADDER_##state)
#define WORKING (IN(STARTING) | IN(RUNNING) | IN(REPAIRING))
#define UNDECIDED (WORKING | IN(SETTLING))
#define ALWAYS (UNDECIDED | IN(LEAVING) | IN(OVER))

enum {
    MOST_FAILED_REPAIRS = 2,
    STRIKES_TO_GO_BACK = 4 /* the first fault, and three restores that end in it again */
};

static const struct position NOWHERE = {-1, 0};

static bool is_past(struct position a, struct position b)
{
    return a.session != b.session ? a.session > b.session : a.step > b.step;
}

void ladder_init(struct ladder *ladder, int max_restarts, int spares)
{
    *ladder = (struct ladder){.max_restarts = max_restarts,
                              .spares = spares,
                              .state = LADDER_OVER,
                              .status = STATUS_GO_ON,
                              .best = NOWHERE,
                              .replayed = NOWHERE,
                              .last = NOWHERE};
}

static void note_cause(struct ladder *ladder, const struct ladder_input *input)
{
    if (input->cause)
        problem_describe(&ladder->cause, "%s", input->cause);
}

static void decide(struct ladder *ladder, enum ladder_state state, int status)
{
    ladder->state = state;
    ladder->status = status == STATUS_GO_ON && ladder->halting ? EX_TEMPFAIL : status;
    ladder->quit = false;
}

/* Faults that come together, and a repair that turns into a relaunch, are one recovery. */
static bool may_recover(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder->counted)
        return true;
    ladder->counted = true;
    if (ladder->restarts == ladder->max_restarts)
        return false;
    ladder->restarts++;
    ladder->strikes += input->own_fault;
    bool last_try = ladder->restarts == ladder->max_restarts;
    if (is_past(ladder->best, NOWHERE) && input->own_fault &&
        ladder->strikes >= (last_try ? 2 : STRIKES_TO_GO_BACK))
        ladder->avoid_newest = true;
    return true;
}

static void give_up(struct ladder *ladder)
{
    if (ladder->halting) {
        decide(ladder, LADDER_OVER, EX_TEMPFAIL);
        return;
    }
    if (ladder->max_restarts == 0)
        problem_describe(&ladder->cause, "%s, and --max-restarts is 0", ladder->cause.text);
    else
        problem_describe(&ladder->cause,
                         "%s, after %d %s in a row without a checkpoint at a later step "
                         "(--max-restarts)",
                         ladder->cause.text, ladder->restarts,
                         ladder->restarts == 1 ? "recovery" : "recoveries");
    decide(ladder, LADDER_OVER, EX_UNAVAILABLE);
}

static void launch(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    ladder->state = LADDER_STARTING;
    ladder->spares_left = ladder->spares;
    ladder->moving = ladder->counted = ladder->rank_died = ladder->has_run = ladder->dismissed =
        false;
    ladder->on_trial = ladder->has_repaired = ladder->memory_lost = ladder->has_moved = false;
    ladder->went_back |= ladder->avoid_newest;
    ladder->suspected_status = 0;
    ladder->cause.text[0] = '\0';
}

static void run(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    ladder->state = LADDER_RUNNING;
    ladder->counted = ladder->rank_died = false;
    ladder->has_run = true;
}

/* The leader's word that the ranks have begun can arrive after another rank's death. */
static void run_late(struct ladder *ladder, const struct ladder_input *input)
{
    bool counted = ladder->counted;
    if (ladder->has_run)
        run(ladder, input);
    ladder->has_run = true;
    ladder->counted = counted;
}

/* Not before the ranks have left their checkpoint for the repair, or they would step on. */
static void end_move(struct ladder *ladder)
{
    ladder->moving &= !ladder->has_moved;
    ladder->has_moved = false;
}

/* Every repair counts, also one that no death has called for. */
static void run_repaired(struct ladder *ladder, const struct ladder_input *input)
{
    if (!may_recover(ladder, input)) {
        problem_describe(&ladder->cause, "an MPI call met a fault, though no rank had died");
        give_up(ladder);
        return;
    }
    end_move(ladder);
    run(ladder, input);
    ladder->on_trial = ladder->has_repaired = true;
}

static void commit(struct ladder *ladder, const struct ladder_input *input)
{
    struct position here = {input->session, input->number};
    ladder->on_trial = false;
    if (here.session < ladder->best.session) {
        if (is_past(here, ladder->replayed)) {
            ladder->replayed = here;
            ladder->restarts = 0;
        }
        return;
    }
    ladder->avoid_newest = false;
    ladder->strikes = 0;
    /* A program may begin to count its steps anew. */
    bool renumbered = !ladder->went_back && is_past(ladder->last, here);
    if (renumbered || is_past(here, ladder->best)) {
        ladder->best = here;
        ladder->replayed = NOWHERE;
        ladder->restarts = 0;
        ladder->went_back = false;
    }
    ladder->last = here;
}

static void watch_repair(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    end_move(ladder);
    /* Without a death, what the ranks have met is an exit or a lost node, and will be reported. */
    if (ladder->rank_died)
        ladder->state = LADDER_REPAIRING;
}

static void lose_spare(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    ladder->spares_left--;
    ladder->rank_died = true;
}

static void relaunch(struct ladder *ladder, const struct ladder_input *input)
{
    note_cause(ladder, input);
    if (may_recover(ladder, input))
        decide(ladder, LADDER_OVER, STATUS_GO_ON);
    else
        give_up(ladder);
}

/* The repair was counted already, and the job must not end worse than without it. */
static void fail_repair(struct ladder *ladder, const struct ladder_input *input)
{
    if (++ladder->failed_repairs >= MOST_FAILED_REPAIRS)
        ladder->spares = 0;
    ladder->counted |= ladder->on_trial;
    relaunch(ladder, input);
}

static void refuse_repair(struct ladder *ladder, const struct ladder_input *input)
{
    /* Outside ftckpt_run, the cause is a death that has been counted already. */
    ladder->counted |= ladder->has_repaired && !ladder->rank_died;
    relaunch(ladder, input);
}

static void drop_spares(struct ladder *ladder, const struct ladder_input *input)
{
    ladder->counted |= ladder->spares > 0;
    ladder->spares = 0;
    relaunch(ladder, input);
}

static void repair(struct ladder *ladder, const struct ladder_input *input)
{
    note_cause(ladder, input);
    if (!may_recover(ladder, input)) {
        give_up(ladder);
    } else if (ladder->spares_left <= 0 || ladder->avoid_newest) {
        decide(ladder, LADDER_OVER, STATUS_GO_ON);
    } else {
        ladder->spares_left--;
        ladder->rank_died = true;
        ladder->on_trial = false;
        ladder->state = LADDER_REPAIRING;
    }
}

static void suspect_quit(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder_is_repairing(ladder)) {
        fail_repair(ladder, input);
        return;
    }
    if (!ladder->quit || (input->meant && !ladder->quit_is_meant)) {
        ladder->quit_is_meant = input->meant;
        note_cause(ladder, input);
        ladder->suspected_status = (int)(input->number & 0xff);
    }
    ladder->quit = true;
    ladder->state = LADDER_SETTLING;
}

static void suspect_dismissal(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder->state != LADDER_SETTLING || (input->earlier && !ladder->quit))
        note_cause(ladder, input);
    ladder->dismissed = true;
    ladder->state = LADDER_SETTLING;
}

/* Where no rank could say so, mpirun's status is the only sign of MPI_Abort. */
static void suspect_launcher(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder->state != LADDER_SETTLING)
        note_cause(ladder, input);
    if (!ladder->quit && input->number != SIGKILL && input->number < 128)
        ladder->suspected_status = (int)input->number;
    ladder->state = LADDER_SETTLING;
}

static void settle(struct ladder *ladder, const struct ladder_input *input)
{
    if (!ladder->quit && ladder->dismissed && ladder->suspected_status) {
        problem_describe(&ladder->cause, "the program aborted with status %d",
                         ladder->suspected_status);
        ladder->quit = true;
    }
    if (ladder->quit) {
        ladder->state = LADDER_OVER;
        ladder->status = ladder->suspected_status;
    } else {
        relaunch(ladder, input);
    }
}

static void finish(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    if (ladder->quit)
        return;
    /* A program that a signal has sent away before it began has not finished. */
    decide(ladder, LADDER_LEAVING, ladder->halting && !ladder->has_run ? EX_TEMPFAIL : 0);
}

/* The library's word outweighs the status that the program exits with afterwards. */
static void overrule(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder->state == LADDER_OVER && !ladder->quit)
        return;
    note_cause(ladder, input);
    int after_halt = ladder->moving ? STATUS_GO_ON : EX_TEMPFAIL;
    decide(ladder, ladder->state == LADDER_OVER ? LADDER_OVER : LADDER_LEAVING,
           input->event == ON_HALTED ? after_halt : (int)input->number);
}

static void lose_memory(struct ladder *ladder, const struct ladder_input *input)
{
    ladder->memory_lost |= ladder->status == STATUS_GO_ON;
    if (ladder->state != LADDER_LEAVING)
        overrule(ladder, &(struct ladder_input){
                             .event = ON_REFUSED, .number = EX_UNAVAILABLE, .cause = input->cause});
}

bool ladder_wants_copy(const struct ladder *ladder)
{
    return ladder->memory_lost && ladder->status == EX_UNAVAILABLE && !ladder->halting;
}

/* This is no further restart: each try uses up a copy, or follows a fault that was counted. */
static void use_copy(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    if (ladder->memory_lost && ladder->status == EX_UNAVAILABLE)
        decide(ladder, LADDER_OVER, STATUS_GO_ON);
}

static void lack_copy(struct ladder *ladder, const struct ladder_input *input)
{
    problem_describe(&ladder->cause, "%s, and %s", ladder->cause.text, input->cause);
}

static void ask_older(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    ladder->avoid_newest = true;
}

static void clear(struct ladder *ladder, const struct ladder_input *input)
{
    note_cause(ladder, input);
    decide(ladder, LADDER_OVER, ladder->status);
}

static void halt(struct ladder *ladder, const struct ladder_input *input)
{
    decide(ladder, LADDER_OVER, ladder->moving || input->number ? STATUS_GO_ON : EX_TEMPFAIL);
}

static void doubt_end(struct ladder *ladder, const struct ladder_input *input)
{
    note_cause(ladder, input);
    decide(ladder, LADDER_OVER, EX_UNAVAILABLE);
}

static void ask_halt(struct ladder *ladder, const struct ladder_input *input)
{
    (void)input;
    ladder->halting = true;
    if (ladder->state >= LADDER_LEAVING && ladder->status == STATUS_GO_ON)
        ladder->status = EX_TEMPFAIL;
}

static void ask_move(struct ladder *ladder, const struct ladder_input *input)
{
    ladder->moves_in_job = input->number && (!ladder->moving || ladder->moves_in_job);
    ladder->moving = true;
    ladder->has_moved = false;
}

/* A move is no fault, so neither its repair nor a relaunch in place of that counts as a restart. */
static void move(struct ladder *ladder, const struct ladder_input *input)
{
    if (input->number == 0) {
        ladder->moving = false;
        return;
    }
    ladder->spares_left -= (int)input->number;
    ladder->has_moved = ladder->counted = ladder->rank_died = true;
    ladder->on_trial = false;
    ladder->state = LADDER_REPAIRING;
}

static void stop(struct ladder *ladder, const struct ladder_input *input)
{
    if (ladder->status != STATUS_GO_ON) {
        ladder->state = LADDER_OVER;
        return;
    }
    note_cause(ladder, input);
    decide(ladder, LADDER_OVER, (int)input->number);
}

/* The first row that fits is taken. With none, the event changes nothing. */
static const struct {
    enum ladder_event event;
    unsigned states;
    void (*act)(struct ladder *ladder, const struct ladder_input *input);
} rules[] = {
    {ON_LAUNCH, IN(OVER), launch},
    {ON_READY, IN(REPAIRING), run_late},
    {ON_READY, WORKING, run},
    {ON_COMMIT, ALWAYS, commit},
    {ON_REPAIR, WORKING, watch_repair},
    {ON_REPAIRED, WORKING, run_repaired},
    {ON_REPAIR_REFUSED, UNDECIDED, refuse_repair},
    {ON_REPAIR_FAILED, UNDECIDED, fail_repair},
    {ON_SPARES_REFUSED, UNDECIDED, drop_spares},
    {ON_SPARE_LOST, WORKING, lose_spare},
    {ON_WORKER_LOST, WORKING, repair},
    {ON_WORKER_LOST, IN(SETTLING), relaunch},
    {ON_BROKEN, UNDECIDED, relaunch},
    {ON_QUIT, UNDECIDED, suspect_quit},
    {ON_DISMISSED, IN(REPAIRING), relaunch},
    {ON_DISMISSED, UNDECIDED, suspect_dismissal},
    {ON_LAUNCHER_ENDED, IN(REPAIRING), relaunch},
    {ON_LAUNCHER_ENDED, UNDECIDED, suspect_launcher},
    {ON_WORKERS_DONE, UNDECIDED, finish},
    {ON_REFUSED, UNDECIDED | IN(OVER), overrule},
    {ON_MEMORY_LOST, ALWAYS, lose_memory},
    {ON_COPY_FOUND, IN(OVER), use_copy},
    {ON_NO_COPY, IN(OVER), lack_copy},
    {ON_HALTED, UNDECIDED | IN(OVER), overrule},
    {ON_TIMEOUT, IN(SETTLING), settle},
    {ON_TIMEOUT, WORKING | IN(LEAVING), clear},
    {ON_OLDER_ASKED, ALWAYS, ask_older},
    {ON_RETRY, IN(OVER), relaunch},
    {ON_OBEYED, IN(OVER), halt},
    {ON_END_DOUBTED, IN(OVER), doubt_end},
    {ON_HALT_ASKED, ALWAYS, ask_halt},
    {ON_MOVE_ASKED, WORKING, ask_move},
    {ON_MOVED, IN(RUNNING), move},
    {ON_STOP, ALWAYS, stop},
};

void ladder_step(struct ladder *ladder, const struct ladder_input *input)
{
    for (size_t i = 0; i < sizeof rules / sizeof *rules; i++)
        if (rules[i].event == input->event && rules[i].states & 1U << ladder->state) {
            rules[i].act(ladder, input);
            return;
        }
}
