/*
 * Preloaded, it makes the durable tier's file system slow. While the file $SLOW_DISK exists, each
 * write to a draft waits for as many milliseconds as it says, or until it is removed. A write that
 * waits leaves the file $SLOW_DISK.reached.
 */
#include "common/clock.h"

#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

static void delay(const char *gate)
{
    char text[PATH_MAX] = "";
    int fd = open(gate, O_RDONLY);
    if (fd < 0)
        return;
    double until = clock_now() + (read(fd, text, 20) > 0 ? atoi(text) * 1e-3 : 0);
    close(fd);
    snprintf(text, sizeof text, "%s.reached", gate);
    close(open(text, O_WRONLY | O_CREAT, 0600));
    while (clock_now() < until && access(gate, F_OK) == 0)
        clock_sleep(0.005);
}

ssize_t pwrite(int fd, const void *buf, size_t n, off_t offset)
{
    char link[32], path[PATH_MAX] = "";
    snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
    if (getenv("SLOW_DISK") && readlink(link, path, sizeof path - 1) > 0 &&
        strstr(path, "/.draft-"))
        delay(getenv("SLOW_DISK"));
    return syscall(SYS_pwrite64, fd, buf, n, offset);
}
