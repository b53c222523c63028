#include "libftckpt/output/label.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/xattr.h>
#include <unistd.h>

#define ATTRIBUTE "user.ftckpt"

static const uint32_t LABEL_VERSION = 1;

const char *hidden_path(const char *path, const char *suffix, char hidden[PATH_MAX])
{
    const char *name = strrchr(path, '/') + 1;
    if (snprintf(hidden, PATH_MAX, "%.*s.%s.%s", (int)(name - path), path, name, suffix) >=
        PATH_MAX)
        hidden[0] = '\0';
    return hidden;
}

static int open_hidden(const char *path, int flags)
{
    char hidden[PATH_MAX];
    return open(hidden_path(path, "ftckpt", hidden), flags | O_CLOEXEC | O_NOFOLLOW, 0666);
}

bool label_read(int fd, const char *path, struct label *label)
{
    ssize_t got = fgetxattr(fd, ATTRIBUTE, label, sizeof *label);
    if (got < 0 && (fd = open_hidden(path, O_RDONLY)) >= 0) {
        got = read(fd, label, sizeof *label);
        close(fd);
    }
    return got == sizeof *label && label->version == LABEL_VERSION;
}

int label_write(int fd, const char *path, struct label label)
{
    label.version = LABEL_VERSION;
    if (fsetxattr(fd, ATTRIBUTE, &label, sizeof label, 0) == 0)
        return 0;
    if (errno != ENOTSUP || (fd = open_hidden(path, O_WRONLY | O_CREAT)) < 0)
        return -1;
    bool written = write(fd, &label, sizeof label) == sizeof label && fsync(fd) == 0;
    return close(fd) == 0 && written ? 0 : -1;
}
