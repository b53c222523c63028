#include "libftckpt/output/content.h"

#include "libftckpt/base/sidecar.h"
#include "libftckpt/store/checksum.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <unistd.h>

static uint8_t chunk[1 << 20];

static int transfer(int fd, uint8_t *memory, size_t bytes, uint64_t offset, bool writing)
{
    for (size_t done = 0; done < bytes;) {
        off_t at = (off_t)(offset + done);
        ssize_t moved = writing ? pwrite(fd, memory + done, bytes - done, at)
                                : pread(fd, memory + done, bytes - done, at);
        if (moved == 0)
            errno = ENODATA;
        if (moved <= 0 && errno != EINTR)
            return -1;
        done += moved > 0 ? (size_t)moved : 0;
    }
    return 0;
}

int content_read(int fd, void *target, size_t bytes, uint64_t offset)
{
    return transfer(fd, target, bytes, offset, false);
}

int content_write(int fd, const void *source, size_t bytes, uint64_t offset)
{
    return transfer(fd, (uint8_t *)source, bytes, offset, true);
}

int content_extend(int fd, struct prefix *prefix, uint64_t bytes)
{
    while (prefix->bytes < bytes) {
        size_t run = MIN(bytes - prefix->bytes, sizeof chunk);
        if (content_read(fd, chunk, run, prefix->bytes) < 0)
            return -1;
        prefix->sum = checksum_record(prefix->sum, chunk, run);
        prefix->bytes += run;
        sidecar_beat();
    }
    return 0;
}

bool content_begins_with(int fd, struct prefix prefix)
{
    struct prefix found = {0};
    return content_extend(fd, &found, prefix.bytes) == 0 && found.sum == prefix.sum;
}

int content_copy(int from, int to, uint64_t bytes)
{
    for (uint64_t at = 0; at < bytes; at += sizeof chunk) {
        size_t run = MIN(bytes - at, sizeof chunk);
        if (content_read(from, chunk, run, at) < 0 || content_write(to, chunk, run, at) < 0)
            return -1;
        sidecar_beat();
    }
    return 0;
}

int content_sync(int fd, const char *path)
{
    char parent[PATH_MAX];
    snprintf(parent, sizeof parent, "%.*s/", (int)(strrchr(path, '/') - path), path);
    /* Some file systems cannot sync a directory, and some directories cannot be read. */
    int directory = open(parent, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (directory >= 0) {
        fsync(directory);
        close(directory);
    }
    return fsync(fd);
}
