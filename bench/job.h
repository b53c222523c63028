/* One MPI job that ftbench starts and waits for. */
#ifndef BENCH_JOB_H
#define BENCH_JOB_H

#include "bench/report.h"
#include "bench/workload.h"
#include "common/problem.h"

#include <glib.h>
#include <jansson.h>

/* Where jobs run: the same for all jobs of one command. */
struct site {
    char *host, *hostfile;
    gboolean verbose;
    int timeout; /* seconds for one job */
};

/* options_parse for a command that starts jobs: it adds the options that fill in `site`. */
int site_parse_options(struct site *site, char **argv, const char *summary,
                       const GOptionEntry *entries, struct report *report, struct problem *problem);
void site_clear(struct site *site);

#define auto_site __attribute__((cleanup(site_clear))) struct site

/* A new, private directory, for remove_tree() and g_free(). */
char *scratch_directory(struct problem *problem);

typedef struct job job_t;

/* Under ftrun unless `bare`, which is plain mpirun. It borrows `site`. */
struct job *job_create(const struct site *site, int ranks, bool bare);
void job_destroy(struct job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(job_t, job_destroy)

/* Gives a setting, as job_set(job, "FTCKPT_GROUP_SIZE=%d", 8). */
void job_set(struct job *job, const char *format, ...) G_GNUC_PRINTF(2, 3);

/* Each runs the job to its end, once. -1 and a sentence unless it ended well. */
int job_run(struct job *job, const char *const *program, struct problem *problem);
int job_run_worker(struct job *job, const char *task, const struct workload *workload,
                   struct problem *problem);

/* From the start of the launcher until its exit, and until the first output. */
double job_seconds(const struct job *job);
double job_seconds_to_output(const struct job *job);

const char *job_output(const struct job *job);

/* Of the values that the worker printed under `key`. NAN if there are none. */
size_t job_count(const struct job *job, const char *key);
double job_least(const struct job *job, const char *key);
double job_median(const struct job *job, const char *key);

/* The median of their ratios to the values under `base`, taken in pairs. */
double job_median_ratio(const struct job *job, const char *key, const char *base);

#endif
