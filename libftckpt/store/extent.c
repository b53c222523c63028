#include "libftckpt/store/extent.h"

#include "common/settings.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/pages.h"
#include "libftckpt/store/room.h"

#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

_Static_assert(sizeof(struct extent_header) == EXTENT_HEADER_BYTES, "the stored layout");
_Static_assert(offsetof(struct extent_header, group) == 80, "the stored layout");
_Static_assert(offsetof(struct extent_header, identity) == 3184, "the stored layout");
_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the format is little-endian");

static const char MAGIC[8] = "FTCKPT\r\n";
static const char *const PART_NAMES[PART_COUNT] = {"data", "parity"};
static const size_t CHUNK_BYTES = 4 << 20;

static const char *describe(const struct extent *extent)
{
    return extent->path ? extent->path : "a checkpoint file";
}

static uint64_t header_checksum(const struct extent_header *header)
{
    return checksum_record(0, &header->version,
                           sizeof *header - offsetof(struct extent_header, version));
}

static enum extent_state judge(const struct extent_header *header, off_t file_bytes)
{
    static const struct extent_header blank;
    if (memcmp(header, &blank, sizeof blank) == 0)
        return EXTENT_BLANK;
    if (memcmp(header->magic, MAGIC, sizeof MAGIC) != 0 ||
        header->checksum != header_checksum(header))
        return EXTENT_DAMAGED;
    if (header->version > EXTENT_VERSION)
        return EXTENT_TOO_NEW;
    bool sane = header->part < PART_COUNT && header->group.count <= CODE_MAX_COLUMNS &&
                header->workers <= RANKS_MAX && file_bytes >= EXTENT_HEADER_BYTES &&
                header->bytes <= (uint64_t)file_bytes - EXTENT_HEADER_BYTES;
    return sane ? EXTENT_SEALED : EXTENT_DAMAGED;
}

bool extent_refresh(struct extent *extent)
{
    struct stat status;
    if (fstat(extent->fd, &status) < 0 || (extent->path && status.st_nlink == 0))
        return false;
    if ((size_t)status.st_size < EXTENT_HEADER_BYTES + extent->touched_bytes)
        extent->touched_bytes = 0;
    memset(&extent->header, 0, sizeof extent->header);
    extent->state = pread(extent->fd, &extent->header, sizeof extent->header, 0) < 0
                        ? EXTENT_DAMAGED
                        : judge(&extent->header, status.st_size);
    if (extent->state == EXTENT_SEALED)
        extent->part = extent->header.part;
    return true;
}

struct extent *extent_open(const char *path, int flags, struct problem *problem)
{
    struct extent *extent = calloc(1, sizeof *extent);
    if (extent) {
        extent->fd = open(path, flags | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK);
        extent->part = strstr(basename(path), PART_NAMES[PART_PARITY]) ? PART_PARITY : PART_DATA;
    }
    if (extent && extent->fd >= 0 && (extent->path = strdup(path)) && extent_refresh(extent))
        return extent;
    problem_describe(problem, "cannot open %s: %s", path, strerror(errno));
    extent_close(extent);
    return NULL;
}

/* Tries names in turn until `claim` gets one that was unused. */
static int take_name(struct extent *extent, const char *directory,
                     int (*claim)(struct extent *, const char *))
{
    for (int number = 0;; number++) {
        char *path;
        if (asprintf(&path, "%s/%s-%d", directory, PART_NAMES[extent->part], number) < 0)
            return -1;
        if (claim(extent, path) == 0) {
            extent->path = path;
            return 0;
        }
        free(path);
        if (errno != EEXIST)
            return -1;
    }
}

static int create_file(struct extent *extent, const char *path)
{
    extent->fd = open(path, O_RDWR | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    return extent->fd < 0 ? -1 : 0;
}

static int link_file(struct extent *extent, const char *path)
{
    char self[32];
    snprintf(self, sizeof self, "/proc/self/fd/%d", extent->fd);
    return linkat(AT_FDCWD, self, AT_FDCWD, path, AT_SYMLINK_FOLLOW);
}

struct extent *extent_create(const char *directory, enum part part, bool named,
                             struct problem *problem)
{
    struct extent *extent = calloc(1, sizeof *extent);
    if (extent) {
        extent->part = part;
        extent->fd = named ? -1 : open(directory, O_RDWR | O_TMPFILE | O_CLOEXEC, 0600);
        if (named ? take_name(extent, directory, create_file) == 0 : extent->fd >= 0)
            return extent;
    }
    problem_describe(problem, "cannot create a file in %s: %s", directory, strerror(errno));
    extent_close(extent);
    return NULL;
}

int extent_link(struct extent *extent, const char *directory, struct problem *problem)
{
    if (take_name(extent, directory, link_file) < 0)
        return problem_set(problem, "cannot add a file to %s: %s", directory, strerror(errno));
    return 0;
}

void extent_close(struct extent *extent)
{
    if (!extent)
        return;
    int saved_errno = errno;
    if (extent->payload)
        munmap(extent->payload - EXTENT_HEADER_BYTES, EXTENT_HEADER_BYTES + extent->mapped_bytes);
    if (extent->fd >= 0)
        close(extent->fd);
    free(extent->sums);
    free(extent->path);
    free(extent);
    errno = saved_errno;
}

void extent_remove(struct extent *extent)
{
    if (extent && extent->path)
        unlink(extent->path);
    extent_close(extent);
}

struct extent_header extent_header_of_member(const struct extent_header *parity, int member)
{
    const struct group_member *recorded = &parity->group.members[member];
    return (struct extent_header){.part = PART_DATA,
                                  .committed = 1,
                                  .rank = recorded->rank,
                                  .workers = parity->workers,
                                  .generation = parity->generation,
                                  .step = parity->step,
                                  .bytes = recorded->bytes,
                                  .digest = recorded->digest,
                                  .identity = parity->identity};
}

static uint8_t *mapping_of(const struct extent *extent)
{
    return extent->payload - EXTENT_HEADER_BYTES;
}

int extent_map(struct extent *extent, size_t bytes, struct problem *problem)
{
    if (extent->payload && bytes <= extent->mapped_bytes)
        return 0;
    uint32_t *sums = realloc(extent->sums, (checksum_block_count(bytes) + 1) * sizeof *sums);
    if (!sums)
        return problem_set(problem, "out of memory");
    extent->sums = sums;

    uint8_t *start =
        pages_map(extent->fd, extent->payload ? mapping_of(extent) : NULL,
                  EXTENT_HEADER_BYTES + extent->mapped_bytes, EXTENT_HEADER_BYTES + bytes);
    if (!start)
        return problem_set(problem, "cannot map %s: %s", describe(extent), strerror(errno));
    extent->payload = start + EXTENT_HEADER_BYTES;
    extent->mapped_bytes = bytes;
    return 0;
}

/* One call instead of a fault for each page. Kernels before 5.14 refuse, and fault later. */
static void populate(const struct extent *extent, size_t from, size_t to)
{
    uint8_t *start = extent->payload + from;
    start -= (uintptr_t)start % (uintptr_t)getpagesize();
    madvise(start, (size_t)(extent->payload + to - start), MADV_POPULATE_READ);
}

/* Returns an errno. It refuses what the kernel would answer with a fatal signal. */
static int allocate(const struct extent *extent, size_t from, size_t file_bytes)
{
    struct rlimit limit;
    struct stat status;
    if (getrlimit(RLIMIT_FSIZE, &limit) == 0 && file_bytes > limit.rlim_cur)
        return EFBIG;
    if (fstat(extent->fd, &status) < 0)
        return errno;
    size_t growth = room_left(file_bytes, (uint64_t)status.st_size);
    if (growth > CHUNK_BYTES && growth > room_for_file(extent->fd))
        return ENOSPC;
    if (growth > 0)
        pages_make_huge(extent->fd, mapping_of(extent), (size_t)status.st_size, file_bytes);
    int error = EINTR;
    while (error == EINTR)
        error = posix_fallocate(extent->fd, (off_t)from, (off_t)(file_bytes - from));
    if (error && growth > 0 && ftruncate(extent->fd, status.st_size) < 0)
        return errno;
    return error;
}

int extent_reserve(struct extent *extent, size_t bytes, struct problem *problem)
{
    if (extent->payload && bytes <= extent->touched_bytes)
        return 0;
    if (extent_map(extent, bytes, problem) < 0)
        return -1;
    size_t from = extent->touched_bytes;
    int error = allocate(extent, from, EXTENT_HEADER_BYTES + bytes);
    if (error)
        return problem_set(problem, "no room for %zu bytes in %s: %s", bytes, describe(extent),
                           strerror(error));
    populate(extent, from, bytes);
    extent->touched_bytes = bytes;
    return 0;
}

void extent_trim(struct extent *extent, size_t bytes)
{
    struct stat status;
    off_t wanted = (off_t)(EXTENT_HEADER_BYTES + bytes);
    if (fstat(extent->fd, &status) == 0 && status.st_size > wanted &&
        ftruncate(extent->fd, wanted) == 0 && extent->touched_bytes > bytes)
        extent->touched_bytes = bytes;
}

void extent_blank(struct extent *extent)
{
    memset(&extent->header, 0, sizeof extent->header);
    extent->state = EXTENT_BLANK;
    extent->summed_bytes = 0;
    /* Were this to fail, the old header's digest would still disown the new payload. */
    if (pwrite(extent->fd, &extent->header, sizeof extent->header, 0) < 0)
        extent->state = EXTENT_DAMAGED;
}

void extent_sum(struct extent *extent, size_t bytes, size_t total)
{
    size_t from = extent->summed_bytes;
    size_t to = bytes < total ? bytes - bytes % CHECKSUM_SPAN : total;
    if (to <= from)
        return;
    checksum_blocks(extent->payload + from, to - from, extent->sums + from / CHECKSUM_BLOCK);
    extent->summed_bytes = to;
}

static int write_header(int fd, struct extent_header *header)
{
    memcpy(header->magic, MAGIC, sizeof MAGIC);
    header->version = EXTENT_VERSION;
    header->checksum = header_checksum(header);
    /* One write within one page: a kill leaves the old header or the new one. */
    return pwrite(fd, header, sizeof *header, 0) == (ssize_t)sizeof *header ? 0 : -1;
}

int extent_seal(struct extent *extent, const struct extent_header *header, struct problem *problem)
{
    struct extent_header sealed = *header;
    if (write_header(extent->fd, &sealed) < 0)
        return problem_set(problem, "cannot write to %s: %s", describe(extent), strerror(errno));
    extent->header = sealed;
    extent->part = sealed.part;
    extent->state = EXTENT_SEALED;
    return 0;
}

int extent_commit(struct extent *extent, struct problem *problem)
{
    struct extent_header header = extent->header;
    header.committed = 1;
    return extent->header.committed ? 0 : extent_seal(extent, &header, problem);
}

int extent_verify(struct extent *extent, void (*beat)(void), struct problem *problem)
{
    extent->summed_bytes = 0;
    return extent_map(extent, extent->header.bytes, problem) < 0 ? -1
                                                                 : extent_verify_rest(extent, beat);
}

int extent_verify_rest(struct extent *extent, void (*beat)(void))
{
    size_t total = extent->header.bytes;
    while (extent->summed_bytes < total) {
        size_t from = extent->summed_bytes;
        size_t to = total - from < CHUNK_BYTES ? total : from + CHUNK_BYTES;
        if (to > extent->touched_bytes)
            populate(extent, from, to);
        extent_sum(extent, to, total);
        if (beat)
            beat();
    }
    if (checksum_digest(extent->sums, total) == extent->header.digest)
        return 0;
    extent->state = EXTENT_DAMAGED;
    return 1;
}

static int write_all(int fd, const uint8_t *buffer, size_t bytes, off_t offset)
{
    for (size_t done = 0; done < bytes;) {
        ssize_t written = pwrite(fd, buffer + done, bytes - done, offset + (off_t)done);
        if (written < 0 && errno != EINTR)
            return -1;
        done += written > 0 ? (size_t)written : 0;
    }
    return 0;
}

int extent_export(const struct extent *extent, int fd, bool (*proceed)(void *), void *context,
                  struct problem *problem)
{
    struct extent_header header = extent->header;
    uint8_t *buffer = malloc(CHUNK_BYTES);
    uint32_t *sums = malloc((checksum_block_count(header.bytes) + 1) * sizeof *sums);
    int result = buffer && sums ? 0 : -1;
    for (size_t at = 0; result == 0 && at < header.bytes; at += CHUNK_BYTES) {
        size_t bytes = header.bytes - at < CHUNK_BYTES ? header.bytes - at : CHUNK_BYTES;
        off_t offset = (off_t)(EXTENT_HEADER_BYTES + at);
        if ((proceed && !proceed(context)) ||
            pread(extent->fd, buffer, bytes, offset) != (ssize_t)bytes) {
            result = 1;
        } else {
            checksum_blocks(buffer, bytes, sums + at / CHECKSUM_BLOCK);
            result = write_all(fd, buffer, bytes, offset);
        }
    }
    header.committed = 1;
    if (result == 0)
        result =
            checksum_digest(sums, header.bytes) == header.digest ? write_header(fd, &header) : 1;
    if (result < 0)
        problem_describe(problem, "cannot copy %s: %s", describe(extent), strerror(errno));
    free(buffer);
    free(sums);
    return result;
}
