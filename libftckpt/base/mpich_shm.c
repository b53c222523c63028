#include "libftckpt/base/mpich_shm.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void mpich_shm_unlink(void)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return;
    char *line = NULL;
    for (size_t room = 0; getline(&line, &room, maps) > 0;) {
        char *path = strchr(line, '/');
        line[strcspn(line, "\n")] = '\0';
        if (path && strstr(path, "/dev/shm/mpich_shm_") == path)
            unlink(path);
    }
    free(line);
    fclose(maps);
}
