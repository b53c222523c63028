#include "libftckpt/redundancy/verify.h"

#include "common/crash.h"

int verify_generation(struct extent_header *generation, struct problem *problem)
{
    enum {
        STEP,
        WORKERS,
        FACTS
    };
    int64_t facts[FACTS] = {[STEP] = INT64_MIN};
    int code = FTCKPT_OK;
    for (struct extent *extent = session.store->extents; extent && !code; extent = extent->next) {
        if (!extent_holds(extent, generation->generation))
            continue;
        facts[STEP] = extent->header.step;
        facts[WORKERS] = extent->header.workers;
        int verdict = extent_verify(extent, manager_beat, problem);
        if (verdict == 0 && extent->header.rank != session.crew.role)
            extent->state = EXTENT_DAMAGED;
        if (verdict == 0)
            extent_renew_sums(extent);
        if (extent->state == EXTENT_DAMAGED)
            manager_say(NOTE_NOTICE, 0, "the %s of rank %d for step %lld is damaged",
                        extent->part == PART_DATA ? "data" : "parity", session.crew.role,
                        (long long)extent->header.step);
        code = store_status(verdict);
    }
    CRASH_POINT("recovery.verified");
    if ((code = team_agree_on(&session.crew.team, code, problem, facts, FACTS)))
        return code;
    generation->step = facts[STEP];
    generation->workers = (int32_t)facts[WORKERS];
    return FTCKPT_OK;
}
