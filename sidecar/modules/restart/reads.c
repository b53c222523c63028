#include "sidecar/modules/restart/reads.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <unistd.h>

struct reads {
    int fd;
    bool have_happened;
};

struct reads *reads_watch(char **paths)
{
    int fd = *paths ? inotify_init1(IN_CLOEXEC | IN_NONBLOCK) : -1;
    if (fd < 0)
        return NULL;
    for (; *paths; paths++) {
        if (inotify_add_watch(fd, *paths, IN_ACCESS | IN_CLOSE_NOWRITE | IN_ONESHOT) < 0 &&
            access(*paths, F_OK) == 0) {
            close(fd);
            return NULL;
        }
    }
    return g_memdup(&(struct reads){fd, false}, sizeof(struct reads));
}

void reads_free(struct reads *reads)
{
    if (reads)
        close(reads->fd);
    g_free(reads);
}

bool reads_have_happened(struct reads *reads)
{
    /* The event of a file has no name after it. IN_IGNORED also comes if the file is replaced. */
    struct inotify_event event;
    while (reads && !reads->have_happened) {
        ssize_t got = read(reads->fd, &event, sizeof event);
        if (got < 0 && errno == EAGAIN)
            break;
        reads->have_happened = got != sizeof event || !(event.mask & IN_IGNORED);
    }
    return !reads || reads->have_happened;
}

void reads_fill_in(char **paths)
{
    for (; *paths; paths++) {
        g_autofree char *parent = g_path_get_dirname(*paths);
        g_mkdir_with_parents(parent, 0777);
        int fd = open(*paths, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
        if (fd >= 0) {
            futimens(fd, (struct timespec[2]){0});
            close(fd);
        }
    }
}
