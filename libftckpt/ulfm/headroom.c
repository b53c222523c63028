#include "libftckpt/ulfm/headroom.h"

#include "libftckpt/base/error.h"
#include "libftckpt/store/room.h"

#include <sys/resource.h>

struct footprint footprint_now(void)
{
    return (struct footprint){room_used("VmData:"), room_used("RssAnon:")};
}

int headroom_check(struct footprint before, int ranks, struct problem *problem)
{
    struct footprint now = footprint_now();
    uint64_t resident = room_left(now.resident, before.resident);
    uint64_t mapped = room_left(now.address_space, before.address_space);
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    if (resident * (uint64_t)ranks <= room_in_memory() &&
        mapped <= room_left(data.rlim_cur, now.address_space) &&
        mapped <= room_left(space.rlim_cur, room_used("VmSize:")))
        return FTCKPT_OK;
    return fail(problem, FTCKPT_ERR_FAULT,
                "the body left %llu MiB behind, and memory would run out if it started again "
                "(ftckpt_defer can free it)",
                (unsigned long long)(mapped >> 20));
}
