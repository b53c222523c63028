#include "libftckpt/store/mapping.h"

#include "libftckpt/store/pages.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

/* Nothing touches a mapped page while it holds the lock, so the handler can take it too. */
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static struct file_mapping *mappings;
static int catchers;
static struct sigaction program_action;

int mapping_open(struct file_mapping *mapping, int fd, size_t bytes)
{
    bool writable = (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR;
    bytes = roundup(bytes, HUGE_PAGE_BYTES);
    if (mapping->start && bytes <= mapping->bytes)
        return 0;
    /* Not mremap: the hook of UCX before 1.15 drops its last argument. */
    uint8_t *start = pages_map(fd, bytes, writable);
    if (!start)
        return -1;
    mapping_close(mapping);
    pthread_mutex_lock(&mutex);
    *mapping = (struct file_mapping){mappings, start, bytes, fd, writable, .detached = false};
    mappings = mapping;
    pthread_mutex_unlock(&mutex);
    return 0;
}

void mapping_close(struct file_mapping *mapping)
{
    if (!mapping->start)
        return;
    mapping_unpin(mapping);
    pthread_mutex_lock(&mutex);
    struct file_mapping **link = &mappings;
    while (*link != mapping)
        link = &(*link)->next;
    *link = mapping->next;
    pthread_mutex_unlock(&mutex);
    munmap(mapping->start, mapping->bytes);
    mapping->start = NULL;
}

void mapping_unpin(struct file_mapping *mapping)
{
    if (mapping->pinned.unpin)
        mapping->pinned.unpin(mapping->pinned.context, mapping->start + mapping->pinned.from);
    mapping->pinned = (struct pinning){0};
}

void mapping_forget(struct file_mapping *mapping, size_t from, size_t to)
{
    mapping_unpin(mapping);
    from -= from % HUGE_PAGE_BYTES;
    to = roundup(MIN(to, mapping->bytes), HUGE_PAGE_BYTES);
    if (mapping->start && from < to)
        madvise(mapping->start + from, to - from, MADV_DONTNEED);
}

void mapping_populate(const struct file_mapping *mapping, size_t from, size_t to)
{
    size_t page = (size_t)getpagesize();
    from -= from % page;
    /* It fails at a bad page, and before Linux 5.14. */
    if (from >= to || madvise(mapping->start + from, to - from, MADV_POPULATE_READ) == 0)
        return;
    bool was_blocked = mapping_catch_faults();
    for (size_t at = from; at < to; at += page)
        (void)*(volatile const uint8_t *)(mapping->start + at);
    mapping_release_faults(was_blocked);
}

/* The file gets a new page if it can, so that the damage is repaired in place and is gone. */
static bool replace_page(struct file_mapping *mapping, uint8_t *address)
{
    size_t bytes = (size_t)getpagesize();
    uint8_t *page = address - (uintptr_t)address % bytes;
    off_t offset = page - mapping->start;
    int access = PROT_READ | PROT_WRITE, hole = FALLOC_FL_PUNCH_HOLE | FALLOC_FL_KEEP_SIZE;
    if ((size_t)offset < mapping->live_to && (size_t)offset + bytes > mapping->live_from)
        return false;
    bool again = page == mapping->last_fault;
    mapping->last_fault = page;
    mapping->faulted = true;
    if (mapping->writable && !again && fallocate(mapping->fd, hole, offset, (off_t)bytes) == 0 &&
        fallocate(mapping->fd, 0, offset, (off_t)bytes) == 0 &&
        mmap(page, bytes, access, MAP_SHARED | MAP_FIXED, mapping->fd, offset) != MAP_FAILED)
        return true;
    mapping->detached = true;
    return mmap(page, bytes, access, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) != MAP_FAILED;
}

static bool replace_if_ours(uint8_t *address)
{
    pthread_mutex_lock(&mutex);
    struct file_mapping *mapping = mappings;
    while (mapping && (uintptr_t)address - (uintptr_t)mapping->start >= mapping->bytes)
        mapping = mapping->next;
    pthread_mutex_unlock(&mutex);
    return mapping && replace_page(mapping, address);
}

static void on_sigbus(int number, siginfo_t *info, void *context)
{
    int saved_errno = errno;
    bool by_access = info->si_code > 0 && info->si_code != BUS_MCEERR_AO;
    bool replaced = by_access && replace_if_ours(info->si_addr);
    errno = saved_errno;
    if (replaced || (program_action.sa_handler == SIG_IGN && !by_access))
        return;
    if (program_action.sa_handler == SIG_DFL || program_action.sa_handler == SIG_IGN) {
        signal(number, SIG_DFL);
        raise(number);
        return;
    }
    /* Open MPI's handler counts on this, and raises the signal again. */
    if (program_action.sa_flags & (int)SA_RESETHAND)
        signal(number, SIG_DFL);
    if (program_action.sa_flags & SA_SIGINFO)
        program_action.sa_sigaction(number, info, context);
    else
        program_action.sa_handler(number);
}

/* Returns whether it was blocked before. */
static bool mask_sigbus(int how)
{
    sigset_t only, before;
    sigemptyset(&only);
    sigaddset(&only, SIGBUS);
    pthread_sigmask(how, &only, &before);
    return sigismember(&before, SIGBUS);
}

bool mapping_catch_faults(void)
{
    struct sigaction ours = {.sa_sigaction = on_sigbus, .sa_flags = SA_SIGINFO | SA_ONSTACK}, found;
    pthread_mutex_lock(&mutex);
    if (catchers++ == 0 && sigaction(SIGBUS, &ours, &found) == 0 && found.sa_sigaction != on_sigbus)
        program_action = found;
    pthread_mutex_unlock(&mutex);
    return mask_sigbus(SIG_UNBLOCK);
}

void mapping_release_faults(bool was_blocked)
{
    struct sigaction found;
    if (was_blocked)
        mask_sigbus(SIG_BLOCK);
    pthread_mutex_lock(&mutex);
    /* A handler that the program has installed meanwhile stays. */
    if (--catchers == 0 && sigaction(SIGBUS, NULL, &found) == 0 && found.sa_sigaction == on_sigbus)
        sigaction(SIGBUS, &program_action, NULL);
    pthread_mutex_unlock(&mutex);
}
