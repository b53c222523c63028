/* For --saves-at-halt: a program whose files are usable only after it has been asked to stop. */
#include "common/clock.h"
#include "sidecar/supervisor/restart/state.h"

#define USUAL_SECONDS 1800.0
#define REHEARSAL_SECONDS 10.0
#define ASKING_SHARE 0.1
#define LEAST_PAUSE 0.2
#define LONGEST_PAUSE 10.0

/*
 * The program may take any time to notice, so there is no limit as for a halt. The command is
 * repeated, so that it can wait for a moment at which the program may be stopped.
 */
void saving_ask_if_due(struct restart *restart)
{
    struct job *job = restart->job;
    const struct settings *settings = job->settings;
    double interval = settings->interval.kind == INTERVAL_SECONDS ? settings->interval.seconds
                      : settings->verify && !restart->resumed     ? REHEARSAL_SECONDS
                                                                  : USUAL_SECONDS;
    struct attempt *attempt = &restart->attempt;
    double now = clock_now();
    if (!settings->saves_at_halt || !attempt->ready)
        return;
    if (!job->launch.asked_to_stop && now >= attempt->ready_at + interval) {
        restart_tell(restart, "asking the program to save and stop, for a checkpoint");
        steer_ask_to_stop(restart);
    } else if (job->launch.asked_to_stop && settings->halt_command &&
               now >= attempt->ask_again_at) {
        program_run_halt_command(restart);
    } else {
        return;
    }
    attempt->ask_again_at =
        now + CLAMP(ASKING_SHARE * (now - attempt->ready_at), LEAST_PAUSE, LONGEST_PAUSE);
}

struct set *saving_take_set(const struct restart *restart, const GArray *files)
{
    const struct restart_file *newest = NULL;
    for (guint i = 0; i < files->len; i++)
        if (file_at(files, i)->match && (!newest || file_at(files, i)->mtime > newest->mtime))
            newest = file_at(files, i);
    if (!newest || listing_mark(files) == restart->attempt.mark_at_request)
        return NULL;
    struct set *set = g_new(struct set, 1);
    *set = (struct set){.ranks = restart->job->placement.workers,
                        .file = g_strndup(newest->path, (size_t)newest->match),
                        .files = listing_copy(files)};
    for (guint i = 0; i < set->files->len; i++)
        file_at(set->files, i)->role = ROLE_NEW;
    return set;
}
