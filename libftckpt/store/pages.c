#include "libftckpt/store/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/magic.h>
#include <sys/mman.h>
#include <sys/vfs.h>
#include <unistd.h>

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

static uint8_t *reserve_aligned(size_t bytes)
{
    size_t page = (size_t)getpagesize();
    bytes = (bytes + page - 1) / page * page;
    uint8_t *room = mmap(NULL, bytes + HUGE_PAGE_BYTES, PROT_NONE,
                         MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);
    if (room == MAP_FAILED)
        return NULL;
    size_t before = -(uintptr_t)room % HUGE_PAGE_BYTES;
    if (before > 0)
        munmap(room, before);
    munmap(room + before + bytes, HUGE_PAGE_BYTES - before);
    return room + before;
}

uint8_t *pages_map(int fd, uint8_t *old, size_t old_bytes, size_t bytes)
{
    uint8_t *place = reserve_aligned(bytes);
    if (!place)
        return NULL;
    int access = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR ? PROT_READ | PROT_WRITE : PROT_READ;
    if ((old ? mremap(old, old_bytes, bytes, MREMAP_MAYMOVE | MREMAP_FIXED, place)
             : mmap(place, bytes, access, MAP_SHARED | MAP_FIXED, fd, 0)) != MAP_FAILED)
        return place;
    int error = errno;
    munmap(place, bytes);
    errno = error;
    return NULL;
}

void pages_make_huge(int fd, uint8_t *mapping, size_t from, size_t to)
{
    struct statfs system;
    from -= from % HUGE_PAGE_BYTES;
    to -= to % HUGE_PAGE_BYTES;
    if (to <= from || fstatfs(fd, &system) < 0 || system.f_type != TMPFS_MAGIC)
        return;
    /* The kernel collapses only a stretch that has a page already. */
    for (size_t end = from + HUGE_PAGE_BYTES; end <= to; end += HUGE_PAGE_BYTES)
        if (fallocate(fd, 0, (off_t)end - 1, 1) < 0)
            return;
    madvise(mapping + from, to - from, MADV_COLLAPSE);
}
