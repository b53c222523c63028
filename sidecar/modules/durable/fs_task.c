#include "sidecar/modules/durable/fs_task.h"

#include "common/clock.h"

#include <errno.h>
#include <unistd.h>

struct chore *chore_new(enum chore_kind kind, const char *archive)
{
    struct chore *chore = g_new0(struct chore, 1);
    chore->kind = kind;
    chore->archive = g_strdup(archive);
    chore->kept = g_array_new(false, false, sizeof(struct generation));
    chore->rebuilt = g_array_new(false, false, sizeof(int));
    chore->lock = -1;
    return chore;
}

/* The copies on a full file system can still be read. */
static int open_archive(struct chore *chore)
{
    chore->lock = archive_lock(chore->archive, &chore->problem);
    chore->full = chore->lock < 0 && (errno == ENOSPC || errno == EDQUOT);
    if (chore->lock < 0 && !chore->full)
        return -1;
    return (chore->copies = archive_list(chore->archive, &chore->problem)) ? 0 : -1;
}

static int prune(struct chore *chore)
{
    /* The directory may be missing: there was no room for it, or somebody has removed it. */
    if (access(chore->archive, F_OK) < 0 && errno == ENOENT)
        chore->lock = archive_lock(chore->archive, NULL);
    return archive_prune(chore->archive, (const struct generation *)chore->kept->data,
                         chore->kept->len, &chore->progress, &chore->problem);
}

static int seal(struct chore *chore)
{
    if (archive_seal(chore->archive, &chore->copy, chore->rebuilt, &chore->progress,
                     &chore->problem) < 0)
        return -1;
    if (chore->rebuilt->len > 0)
        archive_drop_parity(chore->archive, chore->copy.generation);
    g_array_append_val(chore->kept, chore->copy.generation);
    prune(chore);
    return 0;
}

static int remove_archive(struct chore *chore)
{
    return archive_remove(chore->archive, &chore->progress, &chore->problem);
}

static void work(void *data)
{
    static int (*const actions[])(struct chore *) = {[CHORE_OPEN] = open_archive,
                                                     [CHORE_SEAL] = seal,
                                                     [CHORE_PRUNE] = prune,
                                                     [CHORE_REMOVE] = remove_archive};
    struct chore *chore = data;
    chore->failed = actions[chore->kind](chore) < 0;
}

static void finish(void *data)
{
    struct chore *chore = data;
    chore->background = NULL;
    if (chore->on_done)
        chore->on_done(chore->arg);
}

static void destroy(void *data)
{
    struct chore *chore = data;
    if (chore->lock >= 0)
        close(chore->lock);
    g_clear_pointer(&chore->copies, g_array_unref);
    g_array_unref(chore->kept);
    g_array_unref(chore->rebuilt);
    json_decref(chore->copy.record);
    g_free(chore->archive);
    g_free(chore);
}

void chore_start(struct chore *chore, struct event_base *base, void (*on_done)(void *), void *arg)
{
    chore->on_done = on_done;
    chore->arg = arg;
    chore->beaten_at = clock_now();
    chore->background = background_start(
        base, (struct background_task){work, finish, destroy, chore}, &chore->problem);
    if (!chore->background)
        chore->failed = true;
}

bool chore_is_stuck(struct chore *chore, double patience)
{
    unsigned beats = chore->progress.beats;
    if (beats != chore->beats)
        chore->beaten_at = clock_now();
    chore->beats = beats;
    return chore->background && clock_now() > chore->beaten_at + patience;
}

void chore_free(struct chore *chore)
{
    if (chore && chore->background) {
        chore->progress.cancelled = true;
        background_abandon(chore->background);
    } else if (chore) {
        destroy(chore);
    }
}
