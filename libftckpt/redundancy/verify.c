#include "libftckpt/redundancy/verify.h"

#include "common/crash.h"
#include "libftckpt/base/sidecar.h"

int verify_generation(const struct redundancy *context, struct extent_header *generation,
                      struct problem *problem)
{
    enum {
        STEP,
        WORKERS,
        FACTS
    };
    int64_t facts[FACTS] = {[STEP] = INT64_MIN};
    int code = FTCKPT_OK;
    for (struct extent *extent = context->store->extents; extent && !code; extent = extent->next) {
        if (!extent_holds(extent, generation->generation))
            continue;
        facts[STEP] = extent->header.step;
        facts[WORKERS] = extent->header.workers;
        int result = extent_verify(extent, sidecar_beat, problem);
        if (result == 0 && extent->header.rank != context->rank)
            extent->state = EXTENT_DAMAGED;
        if (result == 0)
            extent_renew_sums(extent);
        if (extent->state == EXTENT_DAMAGED)
            sidecar_say(NOTE_NOTICE, 0, "the %s of rank %d for step %lld is damaged",
                        extent->part == PART_DATA ? "data" : "parity", context->rank,
                        (long long)extent->header.step);
        code = store_status(result);
    }
    CRASH_POINT("recovery.verified");
    if ((code = comm_agree_on(context->comm, code, problem, facts, FACTS)))
        return code;
    generation->step = facts[STEP];
    generation->workers = (int32_t)facts[WORKERS];
    return FTCKPT_OK;
}
