#include "sidecar/rank/activity.h"

#include "common/clock.h"
#include "sidecar/util/spinning.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* The kernel counts processor time in hundredths of a second, so it is judged in larger lots. */
static const double LOT_SECONDS = 0.05;
static const double LEAST_SHARE = 0.005, SURE_SHARE = 0.1; /* of a core */
/* What waiting costs, at most, in seconds of processor time. Anything beyond it is work. */
static const double WAKING_COST = 100e-6, PREEMPTION_COST = 3e-6, POLL_COST = 1e-6;
static const double LONGEST_POLL_PAUSE = 2;
/* Before a thread is sampled, while its rank waits in MPI; and after it was caught at work. */
static const double SAMPLE_PAUSE = 2;

enum {
    CHATTER_BYTES = 4096, /* between two looks, on threads that may be MPI's own */
    MOVING_FAULTS = 256,  /* between two looks: pages are being filled or read in */
    SAMPLES = 48,
};

struct watched_thread {
    struct thread_usage last, lot; /* at the last look, and where the present lot began */
    double lot_age;
    uint64_t polls, lot_polls;
    double poll_pause; /* since `polls` last changed */
    int polling_looks;
    double sample_age;
    bool seen;
};

/* What one look finds, over all threads. */
struct look {
    struct activity_watch *watch;
    struct status_page *page;
    pid_t rank;
    double elapsed;
    bool finalizes; /* so any thread that runs is MPI's */

    bool computes, transfers; /* progress */
    bool runs, sleeps;        /* outside MPI, on a thread that others may be waiting for */
    const struct status_thread *waiter;
};

static uint64_t count_completions(const struct status_page *page)
{
    uint64_t completions = 0;
    for (int i = 0; i < STATUS_THREADS; i++)
        completions += page->threads[i].completions;
    return completions;
}

static const struct status_thread *find_caller(const struct status_page *page, pid_t id)
{
    for (int i = 0; i < STATUS_THREADS; i++)
        if (page->threads[i].id == id)
            return &page->threads[i];
    return NULL;
}

static bool is_finalizing(const struct status_page *page)
{
    for (const struct status_thread *caller = page->threads;
         caller < page->threads + STATUS_THREADS; caller++)
        if (caller->id && caller->in_mpi &&
            !strncmp(caller->call, "MPI_Finalize", STATUS_CALL_SIZE))
            return true;
    return false;
}

static struct watched_thread *find_thread(const struct activity_watch *watch, pid_t id)
{
    for (int i = 0; i < watch->count; i++)
        if (watch->threads[i].last.id == id)
            return &watch->threads[i];
    return NULL;
}

static struct watched_thread *add_thread(struct activity_watch *watch)
{
    if (watch->count == watch->capacity) {
        int capacity = 2 * watch->capacity + 8;
        void *threads = realloc(watch->threads, (size_t)capacity * sizeof *watch->threads);
        if (!threads)
            return NULL;
        watch->threads = threads;
        watch->capacity = capacity;
    }
    return &watch->threads[watch->count++];
}

/* Finds work between polls that is too short to tell from their cost. */
static bool is_mostly_outside_mpi(const struct status_thread *caller)
{
    int samples = 0, outside = 0;
    for (int i = 0; i < SAMPLES; i++) {
        uint64_t polls = caller->polls;
        clock_sleep(50e-6);
        bool is_outside = !caller->in_mpi, has_run = caller->polls != polls;
        samples += has_run;
        outside += has_run && is_outside;
    }
    return samples >= SAMPLES / 3 && 5 * outside >= 4 * samples;
}

/* Whether the processor time since the lot began is more than waiting would have taken. */
static bool is_work(const struct watched_thread *thread, const struct status_thread *caller)
{
    const struct thread_usage *now = &thread->last, *then = &thread->lot;
    double seconds = now->seconds + now->reaped - then->seconds - then->reaped;
    double wakings = WAKING_COST * (double)(now->sleeps - then->sleeps);
    uint64_t polls = thread->polls - thread->lot_polls;
    if (now->reaped - then->reaped > seconds / 2)
        return true;
    if (polls == 0)
        return !(caller && caller->in_mpi) &&
               (seconds > wakings || seconds > SURE_SHARE * thread->lot_age);
    if (caller && caller->in_mpi && thread->poll_pause > 0)
        return false; /* it polled, and then blocked */
    double waiting = wakings + POLL_COST * (double)polls +
                     PREEMPTION_COST * (double)(now->preemptions - then->preemptions);
    return now->user - then->user > waiting ||
           (caller && wakings < seconds / 10 && is_mostly_outside_mpi(caller));
}

static bool has_computed(struct watched_thread *thread, const struct status_thread *caller)
{
    double used =
        thread->last.seconds + thread->last.reaped - thread->lot.seconds - thread->lot.reaped;
    if (used < LOT_SECONDS && thread->lot_age < LOT_SECONDS / LEAST_SHARE)
        return false;
    bool computed = used >= LOT_SECONDS && is_work(thread, caller);
    thread->lot = thread->last;
    thread->lot_polls = thread->polls;
    thread->lot_age = 0;
    return computed;
}

static void follow_polls(struct watched_thread *thread, uint64_t polls, double elapsed)
{
    thread->poll_pause = polls == thread->polls ? thread->poll_pause + elapsed : 0;
    if (polls != thread->polls)
        thread->polling_looks++;
    else if (thread->poll_pause > LONGEST_POLL_PAUSE)
        thread->polling_looks = 0;
    thread->polls = polls;
}

/* Of a thread of the rank: does it wait in MPI, or may it yet do what the others wait for? */
static void place_thread(struct look *look, const struct watched_thread *thread,
                         const struct status_thread *caller)
{
    const struct thread_usage *usage = &thread->last;
    if (!caller) {
        /* MPI's own threads are among these, but they wait for events and not for a time. */
        look->sleeps |= !look->page->one_caller && usage->state == 'S' &&
                        thread_waits_for(usage) == WAITS_FOR_TIME;
    } else if (caller->in_mpi && usage->state == 'S' && !strncmp(caller->call, "MPI_File_", 9)) {
        look->sleeps = true; /* MPI waits for a rank by spinning, so this is the file system */
    } else if (caller->in_mpi || thread->polling_looks > 1) {
        look->waiter = look->waiter ? look->waiter : caller;
    } else if (usage->state == 'R') {
        look->runs = true;
    } else {
        look->sleeps |= usage->state == 'S' && thread_waits_for(usage) != WAITS_FOR_THREAD;
    }
}

/* Under OMP_WAIT_POLICY=active, the threads of a team spin for as long as the rank waits. */
static bool is_idle_in_team(const struct look *look, struct watched_thread *thread)
{
    thread->sample_age = look->watch->has_waiter ? thread->sample_age + look->elapsed : 0;
    if (thread->sample_age < SAMPLE_PAUSE)
        return false;
    bool spins = thread_spins_in_openmp(&thread->last, &look->page->sample);
    thread->sample_age = spins ? SAMPLE_PAUSE : 0;
    return spins;
}

static void look_at_thread(void *context, const struct thread_usage *usage)
{
    struct look *look = context;
    bool of_rank = usage->process == look->rank;
    const struct status_thread *caller = of_rank ? find_caller(look->page, usage->id) : NULL;
    uint64_t polls = caller ? caller->polls : 0;
    struct watched_thread *thread = find_thread(look->watch, usage->id);
    if (!thread) {
        /* Threads that each live for less than a look leave no other trace. */
        look->computes |= of_rank && look->watch->has_baseline;
        if (!(thread = add_thread(look->watch)))
            return;
        *thread = (struct watched_thread){
            .last = *usage, .lot = *usage, .polls = polls, .lot_polls = polls};
    }
    look->transfers |= (usage->bytes != thread->last.bytes && (caller || !of_rank)) ||
                       usage->faults - thread->last.faults >= MOVING_FAULTS;
    thread->seen = true;
    thread->last = *usage;
    thread->lot_age += look->elapsed;
    follow_polls(thread, polls, look->elapsed);
    bool is_idle = of_rank && (look->finalizes || (!caller && is_idle_in_team(look, thread)));
    look->computes |= has_computed(thread, caller) && !is_idle;
    look->sleeps |= usage->state == 'D';
    if (of_rank)
        place_thread(look, thread, caller);
}

static void look_at_threads(struct look *look)
{
    struct activity_watch *watch = look->watch;
    visit_descendants(look->rank, look_at_thread, look);
    for (int i = watch->count; i-- > 0;) {
        if (watch->threads[i].seen)
            watch->threads[i].seen = false;
        else
            watch->threads[i] = watch->threads[--watch->count];
    }
    uint64_t traffic = process_traffic(look->rank);
    look->transfers |= watch->has_baseline && traffic >= watch->traffic + CHATTER_BYTES;
    watch->traffic = traffic;
    watch->has_baseline = true;
}

static void record(struct activity_watch *watch, enum activity activity, bool progress,
                   double elapsed)
{
    watch->lasted = progress || activity != watch->activity ? 0 : watch->lasted + elapsed;
    watch->quiet = progress ? 0 : watch->quiet + elapsed;
    watch->activity = activity;
}

/* The rank may be writing the name meanwhile. */
static void copy_call(char name[STATUS_CALL_SIZE], const struct status_thread *caller)
{
    memcpy(name, caller->call, STATUS_CALL_SIZE);
    int length = 0;
    while (length < STATUS_CALL_SIZE - 1 &&
           (isalnum((unsigned char)name[length]) || name[length] == '_'))
        length++;
    name[length] = '\0';
}

static void forget_threads(struct activity_watch *watch, const struct status_page *page)
{
    watch->completions = count_completions(page);
    watch->has_baseline = watch->has_waiter = false;
    watch->count = 0;
    watch->call[0] = '\0';
}

void activity_reset(struct activity_watch *watch, const struct status_page *page)
{
    forget_threads(watch, page);
    record(watch, ACTIVITY_BUSY, true, 0);
}

void activity_look(struct activity_watch *watch, struct status_page *page, pid_t rank,
                   double elapsed)
{
    if (count_completions(page) != watch->completions) {
        forget_threads(watch, page);
        record(watch, ACTIVITY_COMMUNICATING, true, elapsed);
        return;
    }
    watch->call[0] = '\0';
    char state = process_state(rank);
    if (state == 'T' || page->hung) {
        record(watch, page->hung ? ACTIVITY_HUNG : ACTIVITY_STOPPED, false, elapsed);
        return;
    }
    if (!page->tracks_mpi) { /* so it gets the benefit of the doubt */
        record(watch, ACTIVITY_UNKNOWN, true, elapsed);
        return;
    }
    struct look look = {.watch = watch,
                        .page = page,
                        .rank = rank,
                        .elapsed = elapsed,
                        .finalizes = is_finalizing(page)};
    look_at_threads(&look);
    watch->has_waiter = look.waiter != NULL;
    bool progress = look.transfers || look.computes || state == 't'; /* t: in a debugger */
    enum activity activity = look.transfers                ? ACTIVITY_TRANSFERRING
                             : progress || look.runs       ? ACTIVITY_BUSY
                             : look.sleeps || !look.waiter ? ACTIVITY_ASLEEP
                                                           : ACTIVITY_IN_MPI;
    record(watch, activity, progress, elapsed);
    if (activity == ACTIVITY_IN_MPI)
        copy_call(watch->call, look.waiter);
}

void activity_clear(struct activity_watch *watch)
{
    free(watch->threads);
    *watch = (struct activity_watch){0};
}
