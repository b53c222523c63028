#include "sidecar/modules/restart/reads.h"

#include <glib.h>
#include <sys/inotify.h>
#include <unistd.h>

/* Lists are given as masks of 1 << enum watch_list. */
struct watcher {
    int fd;
    GHashTable *lists; /* by watch descriptor */
};

struct reads {
    struct watcher first;  /* one event for each file, so that its queue cannot overflow */
    struct watcher closes; /* of WATCH_SET and WATCH_PREVIOUS */
    int64_t watched[WATCH_LISTS], closed[WATCH_LISTS];
    unsigned read, last_closed;
    bool has_overflowed;
};

static bool has(unsigned lists, enum watch_list list)
{
    return lists & 1U << list;
}

static unsigned lists_of(const struct watcher *watcher, int watch)
{
    return GPOINTER_TO_UINT(g_hash_table_lookup(watcher->lists, GINT_TO_POINTER(watch)));
}

/* Returns how many of the files are there, or -1. */
static int add_watches(struct watcher *watcher, char **paths, enum watch_list list, uint32_t events)
{
    int count = 0;
    if (*paths && watcher->fd < 0 && (watcher->fd = inotify_init1(IN_CLOEXEC | IN_NONBLOCK)) < 0)
        return -1;
    for (; *paths; paths++) {
        int watch = inotify_add_watch(watcher->fd, *paths, events);
        if (watch < 0 && access(*paths, F_OK) == 0)
            return -1;
        if (watch >= 0)
            g_hash_table_insert(watcher->lists, GINT_TO_POINTER(watch),
                                GUINT_TO_POINTER(lists_of(watcher, watch) | 1U << list));
        count += watch >= 0;
    }
    return count;
}

struct reads *reads_watch(char **lists[WATCH_LISTS])
{
    struct reads *reads = g_new(struct reads, 1);
    *reads = (struct reads){.first = {-1, g_hash_table_new(NULL, NULL)},
                            .closes = {-1, g_hash_table_new(NULL, NULL)}};
    for (enum watch_list list = 0; list < WATCH_LISTS; list++) {
        bool is_counted = *lists[WATCH_PREVIOUS] && (list == WATCH_SET || list == WATCH_PREVIOUS);
        reads->watched[list] = add_watches(&reads->first, lists[list], list,
                                           IN_ACCESS | IN_CLOSE_NOWRITE | IN_ONESHOT);
        /* Without an event between them, the kernel would merge two closes of one file. */
        if (reads->watched[list] < 0 ||
            (is_counted &&
             add_watches(&reads->closes, lists[list], list, IN_OPEN | IN_CLOSE_NOWRITE) < 0)) {
            reads_free(reads);
            return NULL;
        }
    }
    return reads;
}

static void end_watcher(struct watcher *watcher)
{
    if (watcher->fd >= 0)
        close(watcher->fd);
    g_hash_table_unref(watcher->lists);
}

void reads_free(struct reads *reads)
{
    if (!reads)
        return;
    end_watcher(&reads->first);
    end_watcher(&reads->closes);
    g_free(reads);
}

/* The event of a file has no name after it. */
static bool next_event(const struct watcher *watcher, struct inotify_event *event)
{
    return watcher->fd >= 0 && read(watcher->fd, event, sizeof *event) == sizeof *event;
}

static void take_events(struct reads *reads)
{
    struct inotify_event event;
    while (next_event(&reads->first, &event))
        if (event.mask & (IN_ACCESS | IN_CLOSE_NOWRITE))
            reads->read |= lists_of(&reads->first, event.wd);
    while (next_event(&reads->closes, &event)) {
        reads->has_overflowed |= (event.mask & IN_Q_OVERFLOW) != 0;
        if (!(event.mask & IN_CLOSE_NOWRITE))
            continue;
        reads->last_closed = lists_of(&reads->closes, event.wd);
        for (enum watch_list list = 0; list < WATCH_LISTS; list++)
            reads->closed[list] += has(reads->last_closed, list);
    }
}

/* As a program does that looks into every file, and then goes back to the newest. */
static bool has_chosen_set(const struct reads *reads)
{
    return !reads->has_overflowed &&
           (!reads->watched[WATCH_OLDEST] || has(reads->read, WATCH_OLDEST)) &&
           has(reads->last_closed, WATCH_SET) &&
           reads->closed[WATCH_SET] * reads->watched[WATCH_PREVIOUS] >
               reads->closed[WATCH_PREVIOUS] * reads->watched[WATCH_SET];
}

void reads_report(struct reads *reads, struct restart_report *report)
{
    report->unwatched = report->read = report->read_others = !reads;
    if (!reads)
        return;
    take_events(reads);
    report->read = has(reads->read, WATCH_SET);
    report->read_others = has(reads->read, WATCH_PARTS);
    report->read_oldest = has(reads->read, WATCH_OLDEST);
    report->uses_older = has(reads->read, WATCH_OLDER) && !has_chosen_set(reads);
}
