/* A program's restart files as they are at one instant, and the sets that are made of them. */
#ifndef SIDECAR_RESTART_LISTING_H
#define SIDECAR_RESTART_LISTING_H

#include "common/generation.h"
#include "common/problem.h"

#include <glib.h>
#include <jansson.h>

#define LEAST_QUIET 0.04 /* seconds; files that lie closer are written together */
#define NEARLY 0.9       /* as large */

enum {
    SET_VERSION = 1,
    GAPS_IN_PAUSE = 4,  /* files that lie closer than this share of a pause are written together */
    MOST_WATCHED = 256, /* of one list of files, to see whether the program reads them */
    LISTING_MOST_FILES = 1 << 20,
};

enum file_role {
    ROLE_NONE,    /* it was there, but is no part of the set */
    ROLE_CARRIED, /* written earlier and may be needed, as a mesh is */
    ROLE_NEW,
};

struct restart_file {
    char *path;                 /* relative to the base, unless its pattern is absolute */
    int64_t size, mtime, inode; /* the time is in nanoseconds */
    int match;                  /* the length of the path that the pattern matched; 0 if none did */
    int host;                   /* in node memory, whose file it is; else 0 */

    /* In a set. */
    enum file_role role;
    bool per_rank;
    uint64_t sum;
};

/* An array of struct restart_file, which owns the paths. */
GArray *listing_new(void);
GArray *listing_copy(const GArray *files);

/* Appends a copy. */
void listing_add(GArray *files, const struct restart_file *file);

static inline struct restart_file *file_at(const GArray *files, guint index)
{
    return &g_array_index(files, struct restart_file, index);
}

/* Nobody can see a program try to open a missing file, so this makes it, old and empty. */
void file_make_placeholder(const char *path);

static inline bool file_is_placeholder(const struct restart_file *file)
{
    return file->size == 0 && file->mtime == 0;
}

/* For arrays of pointers to files. */
int file_compare_times(const void *a, const void *b);
int file_compare_paths(const void *a, const void *b);

/* The name_family() and name_pattern() of what the glob matched. For g_free(). */
char *file_family(const struct restart_file *file);
char *file_pattern(const struct restart_file *file);

/* Between the files of an even sample. */
static inline guint watch_stride(guint count)
{
    return count / MOST_WATCHED + 1;
}

/* Changes when one of the files does. */
uint64_t listing_mark(const GArray *files);

struct search {
    const char *base;
    char **patterns;     /* globs. One that begins with '!' leaves its matches out */
    const char *skipped; /* a directory of our own; may be NULL */
    bool everything;     /* in the base is listed, also what does not match */
};

/* A directory that matches stands for the files below it. It blocks; NULL if there are too many. */
GArray *listing_read(const struct search *search, struct problem *problem);

/* Removes the matching directories that hold no file. */
void listing_remove_empty(const struct search *search);

/* For g_free(). */
char *file_path(const char *base, const struct restart_file *file);

/* Fills in the size, time and inode of a regular file, past the cache of a network file system. */
bool file_look(const char *path, struct restart_file *file);

/* Whether the file is still as it was listed. */
bool file_is_unchanged(const char *path, const struct restart_file *file);

/* A program may choose among its files by their times. */
void file_set_time(const char *path, const struct restart_file *file);

/* For --inject corrupt. */
void file_flip_byte(const char *path, int64_t offset);

json_t *listing_to_json(const GArray *files);

/* Appends. False if `json` is malformed. */
bool listing_from_json(const json_t *json, GArray *files);

/* What is wrong with a set if the program reads its other parts too. */
enum set_doubt {
    DOUBT_NONE,
    DOUBT_PART,   /* it is only a part of a checkpoint */
    DOUBT_ORIGIN, /* it and all sets before it are of no use */
};

typedef struct set {
    struct generation generation;
    int64_t number; /* from 1, since the computation began. Set 0 is what was there before */
    int ranks;
    char *file;        /* for {file}, as a path of the listing; NULL in set 0 */
    GArray *files;     /* with their roles */
    json_t *record;    /* what ftrun knew of the job; may be NULL */
    bool is_tentative; /* it is among the first, so more may belong to it */

    /* If the program writes several names in turn; see parts.h. */
    int64_t began;       /* the time of its first part, if it has all; else 0 */
    json_t *other_parts; /* some of the paths that came before its last part; may be NULL */
    enum set_doubt doubt;
    bool is_ordered;      /* its parts have come again in the same order */
    bool has_loose_parts; /* see order.h */
    bool is_together;     /* no loose part is among its new files */
    bool is_out_of_turn;  /* a later part came first after the resume; this is not stored */
} set_t;

void set_free(struct set *set);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(set_t, set_free)

struct set *set_copy(const struct set *set);
int64_t set_bytes(const struct set *set);

/* See docs/formats.md. */
json_t *set_to_json(const struct set *set);
struct set *set_from_json(const json_t *json, struct problem *problem);

#endif
