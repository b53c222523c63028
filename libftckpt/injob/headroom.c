#include "libftckpt/injob/headroom.h"

#include "libftckpt/core/error.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

/* The text after `key` on the first line that starts with it; NULL if there is none. */
static char *find_line(const char *path, const char *key, char line[PATH_MAX])
{
    FILE *file = fopen(path, "re");
    char *value = NULL;
    while (file && !value && fgets(line, PATH_MAX, file))
        if (strncmp(line, key, strlen(key)) == 0)
            value = line + strlen(key);
    if (file)
        fclose(file);
    return value;
}

static uint64_t read_number(const char *path, const char *key, uint64_t otherwise)
{
    char line[PATH_MAX], *end = NULL;
    const char *text = find_line(path, key, line);
    uint64_t number = text ? strtoull(text, &end, 10) : 0;
    if (!text || end == text)
        return otherwise;
    return strstr(end, "kB") ? number * 1024 : number;
}

static uint64_t excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

struct footprint footprint_now(void)
{
    return (struct footprint){read_number("/proc/self/status", "VmData:", 0),
                              read_number("/proc/self/status", "RssAnon:", 0)};
}

static uint64_t read_cgroup(const char *group, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, file);
    return read_number(path, key, otherwise);
}

/* The least that the host, or any control group above this process, has left. */
static uint64_t available_memory(void)
{
    uint64_t least = read_number("/proc/meminfo", "MemAvailable:", UINT64_MAX);
    char line[PATH_MAX];
    char *group = find_line("/proc/self/cgroup", "0::", line);
    for (char *end = group ? strchr(group, '\n') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        uint64_t used = read_cgroup(group, "memory.stat", "anon ", 0) +
                        read_cgroup(group, "memory.stat", "shmem ", 0);
        uint64_t left = excess(read_cgroup(group, "memory.max", "", UINT64_MAX), used);
        least = left < least ? left : least;
    }
    return least;
}

int headroom_check(struct footprint before, int ranks, struct problem *problem)
{
    struct footprint now = footprint_now();
    uint64_t resident = excess(now.resident, before.resident);
    uint64_t mapped = excess(now.address_space, before.address_space);
    struct rlimit space, data;
    getrlimit(RLIMIT_AS, &space);
    getrlimit(RLIMIT_DATA, &data);
    if (resident * (uint64_t)ranks <= available_memory() &&
        mapped <= excess(data.rlim_cur, now.address_space) &&
        mapped <= excess(space.rlim_cur, read_number("/proc/self/status", "VmSize:", 0)))
        return FTCKPT_OK;
    return fail(problem, FTCKPT_ERR_FAULT,
                "the body left %llu MiB behind, and memory would run out if it started again "
                "(ftckpt_defer can free it)",
                (unsigned long long)(mapped >> 20));
}
