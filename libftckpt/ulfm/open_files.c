#include "libftckpt/ulfm/open_files.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdio_ext.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

/* glibc's list of open streams. It exports these, though no header declares them any more. */
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);

static bool is_written_file(int fd)
{
    struct stat status;
    return fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && status.st_nlink > 0 &&
           (fcntl(fd, F_GETFL) & O_ACCMODE) != O_RDONLY;
}

void open_files_drop_buffers(void)
{
    _IO_list_lock();
    for (FILE *stream = _IO_list_all; stream; stream = stream->_chain)
        if (__fwriting(stream) && is_written_file(fileno(stream)))
            __fpurge(stream);
    _IO_list_unlock();
}

static bool has_stream(int fd)
{
    bool found = false;
    _IO_list_lock();
    for (FILE *stream = _IO_list_all; stream && !found; stream = stream->_chain)
        found = fileno(stream) == fd;
    _IO_list_unlock();
    return found;
}

static bool lies_in(const char *path, const char *directory)
{
    size_t length = strlen(directory);
    return strncmp(path, directory, length) == 0 && path[length] == '/';
}

bool open_files_remain(const char *store, struct problem *description)
{
    char store_path[PATH_MAX], path[PATH_MAX];
    DIR *descriptors = realpath(store, store_path) ? opendir("/proc/self/fd") : NULL;
    if (!descriptors) {
        problem_describe(description, "the open files cannot be listed: %m");
        return true;
    }
    bool found = false;
    for (const struct dirent *entry; !found && (entry = readdir(descriptors));) {
        int fd = (int)strtol(entry->d_name, NULL, 10);
        ssize_t length = readlinkat(dirfd(descriptors), entry->d_name, path, sizeof path - 1);
        if (length < 0 || !is_written_file(fd) || has_stream(fd))
            continue;
        path[length] = '\0';
        found = !lies_in(path, store_path);
    }
    closedir(descriptors);
    if (found)
        problem_describe(description,
                         "\"%.500s\" is still open for writing (ftckpt_defer can close it)", path);
    return found;
}
