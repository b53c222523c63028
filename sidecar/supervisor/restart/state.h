/*
 * What the files of this folder share. While a launch runs, watch.c looks at the program in rounds,
 * and hands each whole set to capture.c. Between launches, resume.c puts a set back.
 */
#ifndef SIDECAR_SUPERVISOR_RESTART_STATE_H
#define SIDECAR_SUPERVISOR_RESTART_STATE_H

#include "sidecar/messages/restart.h"
#include "sidecar/restart/disk.h"
#include "sidecar/restart/finder.h"
#include "sidecar/restart/helper.h"
#include "sidecar/restart/silence.h"
#include "sidecar/supervisor/job.h"
#include "sidecar/util/subprocess.h"

#define MEMORY_WORD "{memory}"

enum {
    MOST_EARLY_SETS = 32, /* after these, a job never starts over */
};

/* From the options. */
struct program {
    char *directory;     /* in which it runs */
    char *memory;        /* NULL unless {memory} is used */
    const char *base;    /* of the patterns: one of those two */
    char **patterns;     /* NULL without restart files */
    char *copies;        /* our directory for sets that are not in memory */
    char **resume_args;  /* or NULL */
    char *progress_file; /* or NULL */
    char *halt_text;     /* --halt-command and the script that it runs; or NULL */
    int halt_signal;     /* or 0 */
    bool is_told_file;   /* by {file} or --edit-args */
    bool retried[256], retries_any;
};

enum step {
    STEP_NONE,
    STEP_LISTING, /* a round */
    STEP_ASKING,
    STEP_STARTING_HELPERS, /* a capture */
    STEP_COPYING,
    STEP_SYNCING,
    STEP_SEALING,
};

/* The answers of the hosts that run ranks to one restart.scan. */
struct scan {
    struct gather gather;
    int awaited;
    double patience;
    bool failed;
    struct restart_report sum;
    GPtrArray *files; /* for each host, a listing or NULL */
    json_t *writing;
    const char *without_marker; /* a host */
};

/* The helpers of {memory}. */
struct helpers {
    struct host_placement placement;
    bool *had_hosts; /* for each host, whether the last placement used it */
    struct subprocess *mpirun;
    struct bufferevent *orders;
    GString *output, *errors;
    int starts;
    uint64_t min_run; /* stores from before it were found lost */
    enum {
        HELPERS_GONE,
        HELPERS_BUSY,
        HELPERS_READY,
    } state;
    double deadline;
    json_t *json;
    struct helper_answer answer; /* the last; it points into `json` */
    int refusal;                 /* the kind of a note that ends the library; or NOTE_NOTICE */
    struct problem problem;
};

/* Begins as zeros with each launch. */
struct attempt {
    bool ready;
    double ready_at, ticked_at;
    double next_round, round_began, inspected_at;
    bool inspecting, sampling, is_final; /* of the round */

    enum finding finding;
    double part_since; /* when a file first became fresh; 0 while none is */
    double open_since; /* when one was first seen open; or 0 */
    double changed_at, first_found_at, found_at, kept_at;
    double writing_seconds; /* of the last set, as far as that was seen */
    int found, sets;        /* whole sets, and those of them that were kept */
    int most_in_mpi;
    bool has_read;    /* the set that was put back */
    bool counts_anew; /* since it has not */

    /* See trial.c. */
    enum set_doubt doubt;  /* of that set */
    bool watches_others;   /* its other parts, and has not seen one read */
    bool watches_older;    /* files than that set */
    bool needs_trial;      /* that set may have lacked a part */
    const char *rejection; /* why this launch's work is of no use; or NULL */

    struct silence silence;
    uint64_t traffic, progress, others; /* change with the output, the progress file and the rest */
    double output_at;                   /* when one of the first two did */
    int progress_beats;
    int samples; /* in a row that have shown a hang */
    double stopped_since;

    double asked_at, saved_at; /* to halt, and when it then saved */
    double ask_again_at;
    uint64_t mark_at_request; /* of the files, when it was first asked */
    bool is_over;             /* the launch */
    bool failed;              /* by a crash or a hang, which its data may have caused */
};

struct restart {
    struct job *job;
    struct program program;
    struct event *timer;
    struct attempt attempt;
    double first_launch_at;
    bool watching; /* from before a launch until it is reviewed */
    bool saw_library;
    unsigned warned; /* a mask of enum warning */
    int doubts;      /* see struct silence_limits */

    enum step step;
    struct scan scan;
    struct worker_thread *thread; /* NULL once `task` is done */
    struct disk_task *task;
    unsigned beats;
    double beaten_at;
    struct helpers helpers;
    json_t *ran; /* the answer of --edit-args */

    struct finder *finder;
    GArray *files;     /* of this round, unless they are in memory */
    uint64_t progress; /* changes with the progress file */
    double listing_seconds;
    struct set *pending;    /* whole, and not yet kept */
    struct set *current;    /* that was last kept or put back; NULL for none */
    bool has_filled;        /* placeholders may have been made */
    bool is_rehearsed;      /* --verify has caused its last fault */
    bool has_saved;         /* the last launch has ended for that alone */
    bool resumed;           /* this launch was given `current` */
    double period;          /* the longest time between two sets */
    double retry_at;        /* for `pending` */
    int failed_captures;    /* in a row */
    struct generation last; /* that was given to a set */

    enum {
        READS_UNKNOWN,
        READS_ONE_PART,
        READS_ALL_PARTS,
    } reading; /* of names that the program writes in turn, when it resumes */

    /* Going back. */
    struct generation ceiling; /* only older sets are wanted; none for no limit */
    struct generation first;   /* of set 0 */
    bool starts_over;          /* from that, since all later sets come from a part of one */
    const char *unusable;      /* why no set may be used; or NULL */
    int early_failures;        /* from `current` */
    int refused_status;        /* with which the program has refused the set at `ceiling`; or 0 */
    struct problem refusal;
    int failed_restores;
};

enum warning {
    WARNED_OF_OPTIONS = 1,
    WARNED_OF_START = 2,
    WARNED_OF_NO_SET = 4,
    WARNED_OF_DISK = 8,
    WARNED_OF_SILENCE = 16,
    WARNED_OF_NO_MATCH = 32,
    WARNED_OF_RESULTS = 64,
    WARNED_OF_PARTS = 128,
};

/* Whether it is the first time. */
static inline bool first_warning(struct restart *restart, enum warning warning)
{
    bool first = !(restart->warned & warning);
    restart->warned |= warning;
    return first;
}

static inline bool is_running(const struct job *job)
{
    return job->launch.mpirun && job->ladder.state < LADDER_SETTLING;
}

#define restart_tell(restart, ...)                                                                 \
    journal_tell(&(restart)->job->journal, "notice", NULL, __VA_ARGS__)

/* program.c */
int program_read(struct program *program, struct job *job, struct problem *problem);
void program_clear(struct program *program);

/*
 * Sets the job's command. `file` is that of the set, or NULL. It turns the event loop, and returns
 * 1 if the job must be placed again.
 */
int program_compose(struct restart *restart, const char *file, struct problem *problem);
enum disposition program_take_answer(void *state, const struct message *message);
void program_run_halt_command(const struct restart *restart);

/* work.c: one disk task and one scan at a time. Each wakes the timer when it is over. */
struct disk_task *task_new(struct restart *restart, int (*action)(struct disk_task *));
void task_start(struct restart *restart);
bool task_is_stuck(struct restart *restart);
void task_abandon(struct restart *restart);

/* Starts the task and waits. Returns its result, or -1 if it is stuck. */
int task_run(struct restart *restart, struct problem *problem);

/* Fills in `launch` and, with `lists`, `patterns`. */
void scan_start(struct restart *restart, struct restart_scan request, bool lists);
bool scan_is_over(struct restart *restart);
void scan_run(struct restart *restart, struct restart_scan request, bool lists); /* and waits */
GArray *scan_merge_files(const struct scan *scan);
void scan_clear(struct scan *scan);
enum disposition scan_take_answer(void *state, const struct message *message);

/* helpers.c */
void helpers_place(struct restart *restart);
void helpers_start(struct restart *restart, struct generation avoided);
void helpers_order(struct restart *restart, const char *verb, const struct set *set);

/* Whether they have answered, or are gone. If they have failed, `problem.text` is set. */
bool helpers_are_done(struct restart *restart);
void helpers_stop(struct helpers *helpers);

/* watch.c */
void watch_tick(struct restart *restart);

/* After a launch: ends the round or capture under way. With `is_final`, looks once more. */
void watch_finish(struct restart *restart, bool is_final);

/* capture.c */
void capture_begin(struct restart *restart);
void capture_advance(struct restart *restart);
struct generation capture_next_generation(struct restart *restart);

/* outputs.c */

/* At a set. What the ranks have open then is their output. */
void outputs_note(struct restart *restart);
int outputs_run(struct restart *restart, int (*action)(struct disk_task *),
                struct problem *problem);
int outputs_prepare(struct restart *restart, struct problem *problem);

/* After a launch that was rejected. */
void outputs_undo(struct restart *restart);

/* resume.c */
int resume_open(struct restart *restart, struct problem *problem);
bool resume_prepare(struct restart *restart);
void resume_announce(struct restart *restart);
void resume_conclude(struct restart *restart);

/* reading.c */
void reading_carry_older(const struct restart *restart, struct set *set);

/* Before a launch. Fills the arrays `watch` and `fill` of a restart.scan. */
void reading_begin(struct restart *restart, json_t *lists, json_t *fill);

/* At the launch's first set, or with NULL if it has ended before that. */
void reading_judge(struct restart *restart, const struct set *next);

/* trial.c */
void trial_assume_no_parts(struct restart *restart);

/* Before a resumed launch. Returns whether the set's other parts are to be watched. */
bool trial_begin(struct restart *restart);

/* After each round. If so, no file of this launch may be kept. */
bool trial_is_failed(struct restart *restart);

/* Whether a set that was just found is to be kept. It may change the set's doubt. */
bool trial_admits(struct restart *restart, struct set *set);
void trial_start_over(struct restart *restart);

/* Ends the launch, and the job too unless that is young enough to start over. */
void trial_refuse(struct restart *restart, const char *cause);
void trial_relaunch_if_due(struct restart *restart);

/* Whether the program has finished before its files could show that it was given all parts. */
bool trial_needs_last_files(const struct restart *restart);

/* After a launch. Returns whether it has decided what comes next. */
bool trial_review(struct restart *restart);

/* saving.c */
void saving_ask_if_due(struct restart *restart);

/* After the program has stopped. NULL if it has written nothing since it was asked to. */
struct set *saving_take_set(const struct restart *restart, const GArray *files);

/* steer.c */
void steer_ask_to_stop(struct restart *restart);
void steer_halt(struct restart *restart);
void steer_inject(struct restart *restart);
double steer_seconds_to_fault(const struct restart *restart);
void steer_judge_silence(struct restart *restart);

/* stopfiles.c */

/* Returns the `halt_text` of a program. */
char *stop_files_read_command(const char *command, const char *directory);

/* Its words that may name a stop file, in {memory} or elsewhere. */
char **stop_files_find(const struct program *program, bool in_memory);

/* From a listing, so that they become no part of a set. */
void stop_files_leave_out(const struct restart *restart, GArray *files);

/* Those on disk. The helpers clear those in {memory}. */
int stop_files_remove(struct restart *restart, struct problem *problem);

/* After a launch that was asked to stop, and after any other. */
void stop_files_note_halt(const struct restart *restart);
void stop_files_judge_end(struct restart *restart);

/* warnings.c */
int warn_at_start(struct restart *restart, struct problem *problem);

/* Of the options that only the library would act on. With `only_ask`, it says nothing. */
bool warn_of_library_options(struct restart *restart, bool only_ask);
void warn_of_no_set(struct restart *restart);
void warn_of_first_relaunch(struct restart *restart);

#endif
