/* The inside of the finder: its state, and its study of one listing. */
#ifndef SIDECAR_RESTART_STUDY_H
#define SIDECAR_RESTART_STUDY_H

#include "sidecar/restart/finder.h"
#include "sidecar/restart/history.h"
#include "sidecar/restart/names.h"
#include "sidecar/restart/order.h"
#include "sidecar/restart/parts.h"

#define LONGEST_DOUBT 60.0

enum numbering {
    NUMBERS_UNKNOWN,
    NUMBERS_RANKS,
    NUMBERS_OTHER,
};

struct finder {
    int ranks;
    bool names_are_alike, saves_at_once;
    struct parts parts;
    struct order order;
    bool resumed_with_parts; /* so other kinds of names are no news */
    struct file_history history;
    GHashTable *numberings; /* form -> enum numbering */
    GArray *last;           /* the matching files of the last look */
    bool noted;             /* the history knows them */

    double began_at, looked_at, changed_at, noted_at;
    double stirred_at;  /* when the changes that were last noted began */
    double fresh_since; /* the last look at which nothing was fresh */
    double blind;       /* the longest time between two looks since then */
    double pause;       /* 0 before the first change */

    int64_t batch; /* of the last set; 0 before the first */
    int64_t usual_bytes;
    guint usual_count;
    char *last_family;      /* of its newest file */
    int sets;               /* in this launch */
    bool is_tentative;      /* as in struct set */
    bool repeats_tentative; /* the only set of this launch is like the tentative one that was put
                               back */

    /* Fresh files that are less than the last set. */
    int64_t lesser_bytes; /* 0 for none */
    double lesser_at;     /* when they were written */
    bool lesser_is_repeated;
    struct problem obstacle;
};

/* What one look works out. The sets are of strings. */
typedef struct {
    const GArray *files;
    double quiet;
    int *changes; /* of each file */
    int most_changes;
    bool *bound;    /* a fresh file that must be of one set with others */
    bool *per_rank; /* and that one rank's own */
    bool *recent;   /* a fresh file of the latest burst of writes */
    guint newest, recent_count;
    int64_t recent_bytes;
    bool ranks_may_follow;
    GHashTable *fresh_paths, *fresh_families;
} study_t;

void study_begin(study_t *study, const struct finder *finder, double quiet);
void study_end(study_t *study);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(study_t, study_end)

/* Applies the rules. If one fails, it sets the finder's obstacle. */
bool study_finds_set(struct finder *finder, study_t *study, const struct look *look);

/* ranks.c: where a number in the names counts the ranks, each must have a new file. */
bool study_has_all_ranks(struct finder *finder, study_t *study, const struct look *look);

/* Whether the fresh files add to the last set, which was tentative, and do not replace it. */
bool study_finds_rest(const struct finder *finder, const study_t *study);

/* Whether they do so under its own names. */
bool study_finds_growth(const struct finder *finder, const study_t *study);

bool study_is_of_last_set(const struct finder *finder, const struct restart_file *file);

/* In this launch. Other hosts may hold older files of the same name, which were put back. */
bool study_was_written_for_last_set(const struct finder *finder, const struct restart_file *file);

bool study_has_relative(const study_t *study, const struct restart_file *file);

#endif
