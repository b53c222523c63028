#include "common/files.h"

#include <errno.h>
#include <ftw.h>
#include <stdio.h>
#include <unistd.h>

static int remove_entry(const char *path, const struct stat *status, int type, struct FTW *walk)
{
    (void)status, (void)type, (void)walk;
    remove(path);
    return 0;
}

int remove_tree(const char *path)
{
    /* Again, since a dying rank or another host that shares the directory may be at work in it. */
    for (int pass = 0; pass < 3; pass++) {
        nftw(path, remove_entry, 16, FTW_DEPTH | FTW_PHYS | FTW_MOUNT);
        if (rmdir(path) == 0 || errno == ENOENT)
            return 0;
    }
    return -1;
}
