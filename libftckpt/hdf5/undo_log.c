#include "libftckpt/hdf5/undo_log.h"

#include "common/clock.h"
#include "common/files.h"
#include "libftckpt/store/checksum.h"
#include "libftckpt/store/pages.h"

#include <ctype.h>
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#define MAGIC "FTCKUND"
#define VOID_MARK "void"
#define LOCK_FILE "lock"

enum {
    UNDO_VERSION = 1,
    MOST_LOG_BYTES = 64 << 20,
    NAME_SIZE = PATH_MAX + 64,
};

struct header {
    char magic[7];
    uint8_t version;
    int64_t microseconds, offset;
    uint64_t size, sum;
};

struct record {
    struct header header;
    size_t number;  /* in the order of reading, which is that of writing within a rank */
    uint8_t *bytes; /* those before the write, and then those after */
};

struct records {
    struct record *all;
    size_t count;
};

static char *name_beside(char name[NAME_SIZE], const char *path, const char *rest)
{
    const char *base = strrchr(path, '/') + 1;
    snprintf(name, NAME_SIZE, "%.*s.%s.ftckpt-undo%s", (int)(base - path), path, base, rest);
    return name;
}

static void sync_directories(const char *path)
{
    char name[NAME_SIZE];
    name_beside(name, path, "");
    for (int level = 0; level < 2; level++, *strrchr(name, '/') = '\0') {
        int fd = open(name, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
        if (fd >= 0) {
            fsync(fd);
            close(fd);
        }
        if (!strchr(name, '/'))
            break;
    }
}

static uint64_t sum_record(struct header header, const void *before, const void *after)
{
    header.sum = 0;
    uint64_t sum = checksum_record(0, &header, sizeof header);
    return checksum_record(checksum_record(sum, before, header.size), after, header.size);
}

static bool has_entry(const char *path, const char *entry)
{
    char name[NAME_SIZE];
    return access(name_beside(name, path, entry), F_OK) == 0;
}

/* A part of the old bytes would do more harm than none. */
void undo_log_make_void(struct undo_log *log)
{
    char name[NAME_SIZE];
    if (log->has_failed)
        return;
    log->is_used = log->has_failed = true;
    mkdir(name_beside(name, log->path, ""), 0777);
    mkdir(name_beside(name, log->path, "/" VOID_MARK), 0777);
    sync_directories(log->path);
}

static FILE *create_log(const struct undo_log *log)
{
    char name[NAME_SIZE], own[16];
    struct stat status;
    snprintf(own, sizeof own, "/%d", log->rank);
    mkdir(name_beside(name, log->path, ""), 0777);
    FILE *stream =
        stat(log->path, &status) == 0 ? fopen(name_beside(name, log->path, own), "we") : NULL;
    if (stream) {
        fchmod(fileno(stream), status.st_mode & 0666);
        flock(fileno(stream), LOCK_EX | LOCK_NB);
    }
    sync_directories(log->path);
    return stream;
}

static size_t bit_of(const struct undo_log *log, size_t page)
{
    return page % (CHAR_BIT * sizeof log->pages);
}

bool undo_log_may_cover(const struct undo_log *log, int64_t offset, size_t size)
{
    for (size_t page = (size_t)offset / UNDO_PAGE_BYTES;
         page * UNDO_PAGE_BYTES < (size_t)offset + size; page++)
        if (log->pages[bit_of(log, page) / CHAR_BIT] >> page % CHAR_BIT & 1)
            return true;
    return false;
}

void undo_log_add(struct undo_log *log, int64_t offset, size_t size, const void *before,
                  const void *after)
{
    if (log->has_failed)
        return;
    if (!log->stream)
        log->stream = create_log(log);
    log->is_used = true;
    for (size_t page = (size_t)offset / UNDO_PAGE_BYTES;
         page * UNDO_PAGE_BYTES < (size_t)offset + size; page++)
        log->pages[bit_of(log, page) / CHAR_BIT] |= (uint8_t)(1 << page % CHAR_BIT);
    struct header header = {MAGIC, UNDO_VERSION, (int64_t)(clock_wall() * 1e6), offset, size, 0};
    header.sum = sum_record(header, before, after);
    log->bytes += (int64_t)(sizeof header + 2 * size);
    if (!log->stream || log->bytes > MOST_LOG_BYTES ||
        !fwrite(&header, sizeof header, 1, log->stream) || !fwrite(before, size, 1, log->stream) ||
        !fwrite(after, size, 1, log->stream))
        undo_log_make_void(log);
}

void undo_log_sync(struct undo_log *log)
{
    if (log->stream && !log->has_failed &&
        (fflush(log->stream) != 0 || fdatasync(fileno(log->stream)) < 0))
        undo_log_make_void(log);
}

void undo_log_close(struct undo_log *log)
{
    if (log->stream)
        fclose(log->stream);
    *log = (struct undo_log){.path = log->path, .rank = log->rank};
}

void undo_log_discard(const char *path)
{
    char name[NAME_SIZE], old[NAME_SIZE];
    remove_tree(name_beside(old, path, ".old"));
    if (rename(name_beside(name, path, ""), old) < 0)
        return;
    sync_directories(path);
    remove_tree(old);
}

/* A record that is cut short ends the log. The write that it was for has not begun. */
static int read_log(FILE *stream, void *context)
{
    struct records *records = context;
    for (struct header header; fread(&header, sizeof header, 1, stream) &&
                               memcmp(header.magic, MAGIC, sizeof header.magic) == 0;) {
        if (header.version > UNDO_VERSION) {
            errno = ENOTSUP;
            return -1;
        }
        if (header.size == 0 || header.size > MOST_LOG_BYTES || header.offset < 0 ||
            header.offset > INT64_MAX - MOST_LOG_BYTES)
            break;
        struct record *all = reallocarray(records->all, records->count + 1, sizeof *all);
        if (!all)
            return -1;
        records->all = all;
        uint8_t *bytes = malloc(2 * header.size);
        if (!bytes)
            return -1;
        if (!fread(bytes, 2 * header.size, 1, stream) ||
            sum_record(header, bytes, bytes + header.size) != header.sum) {
            free(bytes);
            break;
        }
        all[records->count] = (struct record){header, records->count, bytes};
        records->count++;
    }
    return ferror(stream) ? -1 : 0;
}

/* Stops at the first log for which `visit` does not return 0, and returns that. */
static int visit_logs(const char *directory, int (*visit)(FILE *, void *), void *context)
{
    DIR *entries = opendir(directory);
    if (!entries)
        return -1;
    int result = 0;
    for (const struct dirent *entry; result == 0 && (entry = readdir(entries));) {
        if (!isdigit((unsigned char)entry->d_name[0]))
            continue;
        char name[NAME_SIZE + NAME_MAX + 1];
        snprintf(name, sizeof name, "%s/%s", directory, entry->d_name);
        FILE *stream = fopen(name, "re");
        result = stream ? visit(stream, context) : -1;
        if (stream)
            fclose(stream);
    }
    closedir(entries);
    return result;
}

static int is_locked(FILE *stream, void *unused)
{
    (void)unused;
    return flock(fileno(stream), LOCK_SH | LOCK_NB) < 0 && errno == EWOULDBLOCK;
}

struct age {
    double limit;
    int older;
};

static int is_in_use(FILE *stream, void *context)
{
    struct age *age = context;
    struct stat status;
    age->older++;
    return fstat(fileno(stream), &status) < 0 ||
           (double)status.st_mtim.tv_sec + (double)status.st_mtim.tv_nsec * 1e-9 >= age->limit ||
           is_locked(stream, NULL);
}

bool undo_log_exists(const char *path)
{
    return has_entry(path, "");
}

bool undo_log_is_locked(const char *path)
{
    char directory[NAME_SIZE];
    return visit_logs(name_beside(directory, path, ""), is_locked, NULL) > 0;
}

bool undo_log_is_left_over(const char *path, double time)
{
    char directory[NAME_SIZE];
    struct age age = {.limit = time};
    return visit_logs(name_beside(directory, path, ""), is_in_use, &age) == 0 && age.older > 0;
}

static bool has_seen(const struct record *record, int64_t offset, uint8_t byte)
{
    uint64_t at = (uint64_t)(offset - record->header.offset), size = record->header.size;
    return at < size && (record->bytes[at] == byte || record->bytes[size + at] == byte);
}

/* However a write was torn, each of its bytes is one that the logs know for that place. */
static bool fits_file(const struct records *records, const struct record *record, int fd)
{
    const struct header *header = &record->header;
    uint8_t *now = calloc(1, header->size); /* what was cut off is logged as zeros */
    bool fits = now && pread(fd, now, header->size, header->offset) >= 0;
    for (int64_t at = 0; fits && at < (int64_t)header->size; at++) {
        fits = has_seen(record, header->offset + at, now[at]);
        for (size_t i = records->count; !fits && i-- > 0;)
            fits = has_seen(&records->all[i], header->offset + at, now[at]);
    }
    free(now);
    return fits;
}

static int by_time(const void *left, const void *right)
{
    const struct record *a = left, *b = right;
    if (a->header.microseconds != b->header.microseconds)
        return a->header.microseconds < b->header.microseconds ? -1 : 1;
    return (a->number > b->number) - (a->number < b->number);
}

static int write_back(struct records *records, int fd, const char *directory,
                      struct problem *problem)
{
    if (visit_logs(directory, read_log, records) < 0)
        return problem_set(problem, "%s cannot be read: %s", directory,
                           errno == ENOTSUP ? "it is of a later version" : strerror(errno));
    if (records->count == 0)
        return 0;
    qsort(records->all, records->count, sizeof *records->all, by_time);
    for (size_t i = 0; i < records->count; i++)
        if (!fits_file(records, &records->all[i], fd))
            return problem_set(problem,
                               "it has been changed since. Remove %s to go on with it as it is",
                               directory);
    for (const struct record *record = records->all + records->count; record-- > records->all;)
        if (pages_write(fd, record->bytes, record->header.size, record->header.offset) < 0)
            return problem_set(problem, "it cannot be written: %m");
    return fsync(fd) < 0 ? problem_set(problem, "it cannot be written: %m") : 1;
}

static int apply(const char *path, struct problem *problem)
{
    char directory[NAME_SIZE];
    name_beside(directory, path, "");
    int fd = open(path, O_RDWR | O_CLOEXEC);
    if (fd < 0)
        return 0;
    struct records records = {0};
    int result =
        !has_entry(path, "/" VOID_MARK)
            ? write_back(&records, fd, directory, problem)
            : problem_set(
                  problem,
                  "it could not be kept whole, so it may be damaged or lack earlier output. "
                  "Remove %s to go on with it as it is",
                  directory);
    close(fd);
    for (size_t i = 0; i < records.count; i++)
        free(records.all[i].bytes);
    free(records.all);
    if (result >= 0)
        undo_log_discard(path);
    return result;
}

/* Several ranks may open the file at once. One that has waited finds the lock gone. */
int undo_log_apply(const char *path, struct problem *problem)
{
    char name[NAME_SIZE];
    struct stat own, present;
    int lock = open(name_beside(name, path, "/" LOCK_FILE), O_RDWR | O_CREAT | O_CLOEXEC, 0666);
    if (lock < 0)
        return undo_log_exists(path) ? apply(path, problem) : 0;
    while (flock(lock, LOCK_EX) < 0 && errno == EINTR)
        continue;
    bool is_due =
        fstat(lock, &own) == 0 && stat(name, &present) == 0 && own.st_ino == present.st_ino;
    int result = is_due ? apply(path, problem) : 0;
    close(lock);
    return result;
}
