#include "libftckpt/hdf5/serial.h"

#include "libftckpt/base/sidecar.h"
#include "libftckpt/hdf5/guard.h"
#include "libftckpt/hdf5/library.h"

#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/queue.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    FD_HINTS = 1 << 16,
    LONG_LOG_BYTES = 16 << 20,
    FLUSH_TRIES = 16,
};

struct file {
    TAILQ_ENTRY(file) link;
    uint64_t number; /* in the order of opening */
    int fd;
    pid_t owner;
    bool is_stream;
    bool is_new;            /* it was empty, and no step has ended since */
    uint64_t others_writes; /* by other threads than the one that is flushing it */
    struct guard guard;
    char name[]; /* as HDF5 gave it */
};

static TAILQ_HEAD(, file) files = TAILQ_HEAD_INITIALIZER(files);
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static _Thread_local bool is_flushing;
/* So that no other descriptor takes the lock: its write may be that of a signal handler. */
static atomic_uchar hints[FD_HINTS];
static atomic_int open_files;

static bool is_open(const char *path)
{
    const struct file *file = TAILQ_FIRST(&files);
    while (file && strcmp(file->guard.path, path) != 0)
        file = TAILQ_NEXT(file, link);
    return file;
}

bool hdf5_serial_may_guard(int fd)
{
    return fd >= 0 && hints[fd % FD_HINTS];
}

/* Unless it gives NULL, it has taken the lock. */
static struct file *lock_file(int fd)
{
    if (!hdf5_serial_may_guard(fd))
        return NULL;
    pthread_mutex_lock(&lock);
    struct file *file = TAILQ_FIRST(&files);
    while (file && (file->fd != fd || file->owner != getpid()))
        file = TAILQ_NEXT(file, link);
    if (!file)
        pthread_mutex_unlock(&lock);
    return file;
}

/* Who turns HDF5's locks off has a file system that keeps those of a lost node. */
static bool has_other_writer(const char *path)
{
    const char *locking = getenv("HDF5_USE_FILE_LOCKING") ?: "";
    return strcmp(locking, "FALSE") != 0 && strcmp(locking, "0") != 0 && undo_log_is_locked(path);
}

bool hdf5_serial_admit(const char *name, int flags)
{
    char path[PATH_MAX];
    enum opening opening = (flags & O_ACCMODE) == O_RDONLY ? OPENING_TO_READ
                           : flags & O_TRUNC               ? OPENING_TO_REPLACE
                                                           : OPENING_TO_WRITE;
    if (!realpath(name, path) || !undo_log_exists(path))
        return true;
    pthread_mutex_lock(&lock);
    bool is_own = is_open(path);
    pthread_mutex_unlock(&lock);
    if (is_own)
        return true;
    if (opening == OPENING_TO_READ || !has_other_writer(path))
        return guard_mend(path, opening);
    sidecar_say(NOTE_NOTICE, 0, "%.500s is not opened, since another process is writing it", path);
    return false;
}

/* The log must outlast the node until the file does. */
static void drop_log(struct file *file)
{
    if (!file->guard.log.is_used)
        return;
    fdatasync(file->fd);
    undo_log_close(&file->guard.log);
    undo_log_discard(file->guard.path);
}

/* Closing a second descriptor would drop the program's locks, but O_DIRECT refuses a small read. */
static int64_t measure(const struct file *file, struct superblock *superblock)
{
    if (fcntl(file->fd, F_GETFL) & O_DIRECT)
        return guard_measure(file->guard.path, superblock);
    return superblock_read(file->fd, superblock) ? superblock->file_bytes : 0;
}

/* It may have been renamed or removed. */
static bool find_path(struct file *file)
{
    char link[32];
    snprintf(link, sizeof link, "/proc/self/fd/%d", file->fd);
    return realpath(link, file->guard.path);
}

static void begin_anew(struct file *file)
{
    struct guard *guard = &file->guard;
    struct superblock superblock;
    uint8_t closed[SUPERBLOCK_BYTES];
    drop_log(file);
    file->is_new = false;
    guard->whole_bytes = find_path(file) ? measure(file, &superblock) : 0;
    size_t size = guard->whole_bytes ? superblock_as_closed(&superblock, closed) : 0;
    if (size) {
        undo_log_add(&guard->log, superblock.offset, size, closed, superblock.bytes);
        undo_log_sync(&guard->log);
    }
    if (guard->whole_bytes && file->is_stream)
        guard_give_up(guard, "HDF5 writes it with its stdio driver");
}

void hdf5_serial_note_open(int fd, const char *name, int flags, bool is_stream)
{
    static uint64_t opened;
    struct stat status;
    struct superblock superblock;
    if (fd < 0 || (flags & O_ACCMODE) != O_RDWR || fstat(fd, &status) < 0 ||
        !S_ISREG(status.st_mode))
        return;
    hdf5_serial_note_close(fd); /* of an earlier file, if that went unseen */
    struct file *file = calloc(1, sizeof *file + strlen(name) + 1);
    if (!file)
        return;
    file->fd = fd;
    struct guard *guard = &file->guard;
    pthread_mutex_lock(&lock);
    if (find_path(file) && !is_open(guard->path) &&
        (status.st_size == 0 || (guard->whole_bytes = measure(file, &superblock)))) {
        memcpy(file->name, name, strlen(name) + 1);
        file->number = ++opened;
        file->owner = getpid();
        file->is_stream = is_stream;
        file->is_new = status.st_size == 0;
        guard->log.path = guard->path;
        if (file->is_new && undo_log_exists(guard->path)) /* of a file that was removed */
            undo_log_discard(guard->path);
        if (guard->whole_bytes && is_stream)
            begin_anew(file);
        TAILQ_INSERT_TAIL(&files, file, link);
        hints[fd % FD_HINTS]++;
        open_files++;
        file = NULL;
    }
    pthread_mutex_unlock(&lock);
    free(file);
}

/* `after` is NULL where the bytes are cut off. */
static void log_range(struct file *file, int64_t offset, int64_t size, const char *after,
                      bool only_if_covered)
{
    struct guard *guard = &file->guard;
    size = size < guard->whole_bytes - offset ? size : guard->whole_bytes - offset;
    if (size <= 0 || guard->log.has_failed)
        return;
    int64_t most = only_if_covered         ? UNDO_PAGE_BYTES
                   : size < MOST_RUN_BYTES ? size
                                           : MOST_RUN_BYTES;
    char *before = calloc(2, (size_t)most);
    bool has_logged = false;
    for (int64_t at = 0; at < size && !guard->log.has_failed; at += most) {
        size_t run = (size_t)(size - at < most ? size - at : most);
        if (only_if_covered && !undo_log_may_cover(&guard->log, offset + at, run))
            continue;
        if (!before || pread(file->fd, memset(before, 0, run), run, offset + at) < 0)
            undo_log_make_void(&guard->log);
        else
            has_logged |=
                guard_log_run(guard, offset + at, run, before, after ? after + at : before + most);
    }
    if (has_logged)
        undo_log_sync(&guard->log);
    free(before);
}

void hdf5_serial_note_write(int fd, off_t offset, const void *data, size_t size)
{
    struct file *file = lock_file(fd);
    if (!file)
        return;
    offset = offset < 0 ? lseek(fd, 0, SEEK_CUR) : offset;
    file->others_writes += !is_flushing;
    /* The driver for files in memory writes all of one at once, with the index. */
    log_range(file, offset, (int64_t)size, data, size > MOST_RUN_BYTES && offset > 0);
    bool is_hdf5 = file->guard.whole_bytes > 0;
    pthread_mutex_unlock(&lock);
    if (is_hdf5)
        hdf5_library_note_thread();
}

void hdf5_serial_note_truncation(int fd, off_t size)
{
    struct file *file = lock_file(fd);
    if (!file)
        return;
    file->others_writes += !is_flushing;
    log_range(file, size, INT64_MAX, NULL, false);
    pthread_mutex_unlock(&lock);
}

void hdf5_serial_note_close(int fd)
{
    struct file *file = lock_file(fd);
    if (!file)
        return;
    drop_log(file);
    TAILQ_REMOVE(&files, file, link);
    hints[fd % FD_HINTS]--;
    open_files--;
    pthread_mutex_unlock(&lock);
    free(file);
}

static struct file *find_from(uint64_t number)
{
    struct file *file = TAILQ_FIRST(&files);
    while (file && file->number < number)
        file = TAILQ_NEXT(file, link);
    return file;
}

static const char *explain(enum flushing result)
{
    return result == FLUSH_UNKNOWN  ? "HDF5 is older than 1.10, or knows it by another name"
           : result == FLUSH_FAILED ? "H5Fflush has failed"
                                    : "another thread uses HDF5, so a checkpoint cannot flush it";
}

/* Gives up the lock meanwhile, since HDF5 writes. So another thread may close the file. */
static void flush_file(struct file *file, bool is_needed)
{
    char name[PATH_MAX];
    uint64_t number = file->number;
    snprintf(name, sizeof name, "%s", file->name);
    enum flushing result = FLUSH_DONE;
    for (int tries = 0; tries < FLUSH_TRIES && result == FLUSH_DONE; tries++) {
        uint64_t others_writes = file->others_writes;
        pthread_mutex_unlock(&lock);
        is_flushing = true;
        result = hdf5_library_flush(name, false);
        is_flushing = false;
        pthread_mutex_lock(&lock);
        if (!(file = find_from(number)) || file->number != number)
            return;
        if (result == FLUSH_DONE && file->others_writes == others_writes) {
            if (!file->guard.log.is_used)
                fdatasync(file->fd);
            begin_anew(file);
            return;
        }
    }
    struct superblock superblock;
    if (is_needed && (file->guard.whole_bytes || measure(file, &superblock)))
        guard_give_up(&file->guard, explain(result));
}

/*
 * HDF5 cannot open a file that was never flushed. One that is closed within the step that made it,
 * as most are, is spared the cost.
 */
static void flush_if_due(struct file *file)
{
    bool is_due = file->is_new || file->guard.log.bytes > LONG_LOG_BYTES;
    file->is_new = false;
    if (is_due)
        flush_file(file, false);
}

static void flush_for_checkpoint(struct file *file)
{
    flush_file(file, true);
}

static void visit_files(void (*visit)(struct file *))
{
    if (open_files == 0)
        return;
    pthread_mutex_lock(&lock);
    uint64_t next = 0;
    for (struct file *file; (file = find_from(next));) {
        next = file->number + 1;
        visit(file);
    }
    pthread_mutex_unlock(&lock);
}

void hdf5_serial_step(void)
{
    visit_files(flush_if_due);
}

void hdf5_serial_flush(void)
{
    visit_files(flush_for_checkpoint);
}
