#include "libftckpt/store/room.h"

#include <limits.h>
#include <linux/magic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/vfs.h>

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

static uint64_t read_cgroup(const char *group, const char *file, const char *key,
                            uint64_t otherwise)
{
    char path[PATH_MAX + 64];
    snprintf(path, sizeof path, "/sys/fs/cgroup%s/%s", group, file);
    return read_number(path, key, otherwise);
}

/* The least that the host, or any control group above this process, has left. */
uint64_t room_in_memory(void)
{
    uint64_t least = read_number("/proc/meminfo", "MemAvailable:", UINT64_MAX);
    char line[PATH_MAX];
    char *group = find_line("/proc/self/cgroup", "0::", line);
    for (char *end = group ? strchr(group, '\n') : NULL; end; end = strrchr(group, '/')) {
        *end = '\0';
        uint64_t used = read_cgroup(group, "memory.stat", "anon ", 0) +
                        read_cgroup(group, "memory.stat", "shmem ", 0);
        uint64_t left = room_left(read_cgroup(group, "memory.max", "", UINT64_MAX), used);
        least = left < least ? left : least;
    }
    return least;
}

uint64_t room_for_file(int fd)
{
    struct statfs system;
    if (fstatfs(fd, &system) < 0)
        return UINT64_MAX;
    uint64_t space = system.f_blocks ? system.f_bavail * (uint64_t)system.f_bsize : UINT64_MAX;
    uint64_t memory = system.f_type == TMPFS_MAGIC ? room_in_memory() : UINT64_MAX;
    return space < memory ? space : memory;
}

uint64_t room_used(const char *field)
{
    return read_number("/proc/self/status", field, 0);
}
