#include "libftckpt/core/recovery.h"

#include "common/clock.h"
#include "common/crash.h"
#include "libftckpt/core/earlier.h"
#include "libftckpt/core/numa.h"
#include "libftckpt/core/ownership.h"
#include "libftckpt/redundancy/regroup.h"
#include "libftckpt/redundancy/rescue.h"
#include "libftckpt/redundancy/strays.h"
#include "libftckpt/redundancy/verify.h"

#include <stdlib.h>

/* Ranks of an aborted launch linger for a second or two, and large ones longer. */
static const double LOCK_PATIENCE = 20;

static int open_store(struct problem *problem)
{
    const struct settings *settings = &session.settings;
    if (store_prepare(settings->store, settings->job, problem) < 0)
        return FTCKPT_ERR_STORE;
    if (session.store)
        return store_status(store_scan(session.store, problem));
    if (settings->job) {
        char *path = session_store_path(session.names[session.crew.role]);
        if (!path)
            return fail_memory(problem);
        session.store = store_open(path, LOCK_PATIENCE, problem);
        free(path);
    } else {
        session.store = store_open_unnamed(settings->store, problem);
    }
    if (!session.store)
        return FTCKPT_ERR_STORE;
    store_absorb(session.store, session.prepared);
    session.prepared = NULL;
    return FTCKPT_OK;
}

static void discard_everything(void)
{
    strays_erase(&session.strays);
    while (session.store->extents)
        store_drop(session.store, session.store->extents);
}

/* Notes the newest run in the stores, and refuses what a later release wrote. */
static int survey(int64_t *newest_run, struct problem *problem)
{
    for (int i = 0; i < session_store_count(); i++) {
        for (const struct extent *extent = session_store_at(i)->extents; extent;
             extent = extent->next) {
            if (extent->state == EXTENT_TOO_NEW)
                return fail(problem, FTCKPT_ERR_STORE,
                            "%s has format version %u, from a later release of ftckpt",
                            extent->path, extent->header.version);
            if (extent->state == EXTENT_SEALED &&
                (int64_t)extent->header.generation.run > *newest_run)
                *newest_run = (int64_t)extent->header.generation.run;
        }
    }
    return FTCKPT_OK;
}

static int open_stores(int code, struct problem *problem)
{
    struct crew *crew = &session.crew;
    uint64_t holder = crew->memory.run + crew->memory.epoch;
    /* Before any agreement, because a new rank may be waiting for one of these locks. */
    strays_close(&session.strays);
    code = code ? code : open_store(problem);
    code = code ? code : store_status(store_set_holder(session.store, holder, problem));
    CRASH_POINT("recovery.locked");
    if ((code = team_agree(&crew->team, code, problem)))
        return code;

    code = strays_open(&session.strays, holder, LOCK_PATIENCE, problem);
    if (!code && session.settings.fresh && !manager_is_present() && crew->memory.epoch == 0 &&
        session.number == 0 && !crew->memory.replaying)
        discard_everything();
    uint64_t known = crew->memory.committed.run;
    int64_t newest_run = (int64_t)(known > session.launch.born ? known : session.launch.born);
    code = code ? code : survey(&newest_run, problem);
    code = team_agree_on(&crew->team, code, problem, &newest_run, 1);
    /* Clocks differ between hosts, and the order of generations must not depend on them. */
    if (!code && (uint64_t)newest_run > crew->memory.run)
        crew->memory.run = (uint64_t)newest_run + 1;
    crew->memory.run = session_own_run(crew->memory.run);
    return code;
}

static void consider(struct generation *best, struct generation other, struct generation ceiling)
{
    if (other.run >= session.launch.born && generation_compare(other, *best) > 0 &&
        (!generation_exists(ceiling) || generation_compare(other, ceiling) < 0))
        *best = other;
}

/* The newest generation of this computation before `ceiling` that this rank knows is committed. */
static struct generation newest_known(struct generation ceiling)
{
    struct generation best = {0};
    consider(&best, session.crew.memory.committed, ceiling);
    for (int i = 0; i < session_store_count(); i++)
        for (const struct extent *extent = session_store_at(i)->extents; extent;
             extent = extent->next)
            if (extent->state == EXTENT_SEALED && extent->header.committed &&
                ownership_covers(&extent->header))
                consider(&best, extent->header.generation, ceiling);
    return best;
}

/* If a later session has a checkpoint, this one gets stores of its own; see earlier.h. */
static int open_session(int code, struct problem *problem)
{
    struct crew_memory *memory = &session.crew.memory;
    code = open_stores(code, problem);
    if (code || (code = ownership_establish(problem)) || memory->replaying)
        return code;
    int64_t latest = newest_known((struct generation){0}).session;
    if ((code = team_max(&session.crew.team, &latest, 1)) || latest <= session.number) {
        earlier_reserve();
        return code;
    }
    for (int i = 0; i < session_store_count(); i++)
        earlier_collect(session_store_at(i));
    store_close(session.store);
    session.store = NULL;
    memory->replaying = true;
    memory->committed = (struct generation){0};
    return open_stores(FTCKPT_OK, problem);
}

/* The session's newest generation before `ceiling` that any rank, or ftrun, knows is committed. */
static int next_candidate(struct generation ceiling, struct generation *candidate)
{
    struct generation best = newest_known(ceiling);
    if (best.session != session.number)
        best = (struct generation){0};
    int64_t run = (int64_t)best.run;
    team_max(&session.crew.team, &run, 1);
    int64_t rest = run == (int64_t)best.run ? (int64_t)best.epoch << 32 | best.sequence : 0;
    team_max(&session.crew.team, &rest, 1);
    *candidate =
        (struct generation){(uint64_t)run, (uint16_t)(rest >> 32), session.number, (uint32_t)rest};
    return team_status(&session.crew.team);
}

static int check_workers(const struct extent_header *generation, struct problem *problem)
{
    if (generation->workers && generation->workers != session.crew.workers)
        return fail(problem, FTCKPT_ERR_SETTING,
                    "the job's checkpoint was written by %d ranks and cannot be restored on %d; "
                    "run it on %d, or give this job another name",
                    generation->workers, session.crew.workers, generation->workers);
    return FTCKPT_OK;
}

static int adopt(const struct extent_header *generation, struct problem *problem)
{
    struct checkpoint last = {generation->generation, generation->step,
                              store_find_data(session.store, generation->generation),
                              .verified = true};
    if (last.data && !image_open(&last.image, last.data->payload, last.data->header.bytes))
        return fail(problem, FTCKPT_ERR_STORE, "the checkpoint's table of regions makes no sense");
    if (last.data)
        last.data->taken = true;
    session.last = last;
    return FTCKPT_OK;
}

static int try_generation(struct generation candidate, struct problem *rebuilt,
                          struct problem *problem)
{
    struct extent_header generation = {.committed = 1,
                                       .rank = session.crew.role,
                                       .generation = candidate,
                                       .identity = session.identity};
    int code = strays_bring_home(&session.strays, candidate, problem);
    code = code ? code : verify_generation(&generation, problem);
    code = code ? code : check_workers(&generation, problem);
    code = code ? code : rescue(&generation, rebuilt, problem);
    if (code == FTCKPT_ERR_LOST && generation.workers)
        problem_describe(problem, "the checkpoint of step %lld cannot be restored: %s",
                         (long long)generation.step, problem->text);
    else if (code == FTCKPT_ERR_LOST)
        problem_describe(problem, "the last checkpoint is gone from memory: %s", problem->text);
    code = code ? code : regroup_encode(&generation, problem);
    return code ? code : team_agree(&session.crew.team, adopt(&generation, problem), problem);
}

/* A damaged header may have been the last trace of a commit. */
static int check_first_start(struct problem *problem)
{
    int code = FTCKPT_OK;
    for (const struct extent *extent = session.store->extents; extent; extent = extent->next)
        if (extent->state == EXTENT_DAMAGED && !session.launch.born && session.number == 0)
            code = fail(problem, FTCKPT_ERR_LOST,
                        "%s is damaged, and no checkpoint can be restored; --fresh starts over",
                        extent->path);
    return team_agree(&session.crew.team, code, problem);
}

/* It only costs time: the later session's checkpoint is whole, and the job goes on from there. */
static int replay_from_start(void)
{
    static bool said;
    if (session_is_leader() && !said)
        manager_say(NOTE_NOTICE, 0,
                    "no checkpoint is kept from call %d of ftckpt_init or ftckpt_run, so that part "
                    "of the program runs again from its start, before a later one resumes",
                    session.number + 1);
    said = true;
    return FTCKPT_OK;
}

static void say_fallback(const struct problem *why)
{
    if (session_is_leader() && why->text[0])
        manager_say(NOTE_NOTICE, 0, "%s; going back to step %lld", why->text,
                    (long long)session.last.step);
}

/* Tries the generations before `ceiling` from the newest down, and one to be avoided last of all.
 */
static int choose(struct generation ceiling, struct problem *rebuilt, struct problem *problem)
{
    struct problem why = {""};
    struct generation candidate, avoided = {0}, limit = ceiling;
    if (generation_exists(ceiling))
        problem_describe(&why, "the application rejected the newest checkpoint");
    for (; !next_candidate(ceiling, &candidate) && generation_exists(candidate);
         ceiling = candidate) {
        if (generation_compare(candidate, session.launch.avoid) == 0) {
            avoided = candidate;
            continue;
        }
        int code = try_generation(candidate, rebuilt, problem);
        if (!code && generation_exists(avoided))
            problem_describe(&why, "the job keeps crashing from its newest checkpoint");
        if (!code)
            say_fallback(&why);
        if (code != FTCKPT_ERR_LOST)
            return code;
        if (session.crew.memory.displaced && manager_is_present())
            return fail(problem, FTCKPT_ERR_FAULT,
                        "a rank has moved away from its store, which only a relaunch can reach");
        if (!why.text[0])
            why = *problem;
    }
    if (session.crew.team.broken)
        return FTCKPT_ERR_FAULT;
    if (session.crew.memory.replaying && !generation_exists(avoided) && !generation_exists(limit))
        return replay_from_start();
    if (generation_exists(avoided))
        return try_generation(avoided, rebuilt, problem);
    if (why.text[0])
        return fail(problem, FTCKPT_ERR_LOST, "%s; no older checkpoint is whole", why.text);
    return check_first_start(problem);
}

static void let_go(void)
{
    warmer_stop(&session.warmer);
    if (session.last.data)
        session.last.data->taken = false;
    session.last = (struct checkpoint){0};
    session.older = (struct generation){0};
    session.commits_in_a_row = 0;
}

static int finish(int code)
{
    session.must_restore = generation_exists(session.last.generation);
    return code;
}

int recovery_start(int code, double since)
{
    struct problem *problem = &session.problem;
    struct crew *crew = &session.crew;
    struct status_note ready = {.kind = NOTE_READY, .code = crew->memory.epoch > 0};
    manager_enter(PHASE_RECOVERING);
    let_go();
    session.sequence = 0;
    crew->team.nonblocking = session.settings.async;
    pacing_restart(&session.pacing, session.launch.faults + (int)crew->memory.epoch);

    struct generation newest;
    code = open_session(code, problem);
    code = code ? code : next_candidate((struct generation){0}, &newest);
    if (code)
        return code;
    bool recovering = generation_exists(newest) || session.pacing.faults > 0;
    code = team_agree(&crew->team, regroup(recovering, problem), problem);
    if ((code = finish(code ? code : choose((struct generation){0}, &ready.text, problem))))
        return code;
    CRASH_POINT("recovery.adopted");
    crew->memory.displaced = false;
    session.resumed = generation_exists(session.last.generation);
    numa_bring_near(session.store);

    ready.generation = session.last.generation;
    ready.generation.session = session.number;
    ready.origin = session_spans_the_job() ? session.identity.origin : 0;
    ready.step = session.last.step;
    ready.seconds = clock_now() - since;
    if (session_is_leader())
        manager_send(ready);
    if (session_is_leader() && !session.settings.job && crew->memory.epoch == 0 &&
        session.number == 0)
        manager_print("this job has no FTCKPT_JOB, so it cannot resume; ftrun sets one");
    manager_enter(PHASE_SETTING_UP);
    return FTCKPT_OK;
}

int recovery_choose_again(struct generation ceiling)
{
    struct problem rebuilt;
    let_go();
    int code = store_status(store_scan(session.store, &session.problem));
    code = team_agree(&session.crew.team, code, &session.problem);
    return finish(code ? code : choose(ceiling, &rebuilt, &session.problem));
}
