#include "sidecar/site/scheduler.h"

static int offer_this_host(struct hosts *hosts, struct problem *problem)
{
    return hosts_add(hosts, "localhost", 0, problem);
}

const struct scheduler *scheduler_find(void)
{
    static const struct scheduler *const known[] = {&slurm_scheduler, NULL};
    static const struct scheduler none = {.read_hosts = offer_this_host};
    for (const struct scheduler *const *scheduler = known; *scheduler; scheduler++)
        if ((*scheduler)->job_id())
            return *scheduler;
    return &none;
}
