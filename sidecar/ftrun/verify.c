#include "sidecar/ftrun/verify.h"

#include "common/files.h"
#include "common/status.h"
#include "sidecar/ftrun/job.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <sysexits.h>

enum {
    STATUS_DIFFERS = 1
};

struct digest {
    int64_t step;
    uint64_t sum;
    char *region;
};

struct difference {
    bool found;
    int64_t step;
    int rank;
    char *region;
    const char *how;
};

static void clear_digest(void *digest)
{
    g_free(((struct digest *)digest)->region);
}

static int compare_places(const void *left, const void *right)
{
    const struct digest *a = left, *b = right;
    return a->step != b->step ? (a->step < b->step ? -1 : 1) : strcmp(a->region, b->region);
}

/* By step and region. A step that was repeated after the recovery is there twice. NULL: no file. */
static GArray *read_digests(const char *directory, int rank)
{
    g_autofree char *path = g_strdup_printf("%s/%d", directory, rank);
    g_autofree char *text = NULL;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return NULL;
    GArray *digests = g_array_new(FALSE, FALSE, sizeof(struct digest));
    g_array_set_clear_func(digests, clear_digest);
    for (char *entry = text; entry < text + length; entry += strlen(entry) + 1) {
        struct digest digest;
        char *rest;
        digest.step = g_ascii_strtoll(entry, &rest, 10);
        digest.sum = g_ascii_strtoull(rest, &rest, 16);
        digest.region = g_strdup(rest + (*rest == ' '));
        g_array_append_val(digests, digest);
    }
    g_array_sort(digests, compare_places);
    return digests;
}

static void note_difference(struct difference *first, const struct digest *digest, int rank,
                            const char *how)
{
    if (first->found && first->step <= digest->step)
        return;
    g_free(first->region);
    *first = (struct difference){true, digest->step, rank, g_strdup(digest->region), how};
}

static void look_up_all(GArray *digests, GArray *others, int rank, const char *if_absent,
                        struct difference *first)
{
    for (unsigned i = 0; i < digests->len; i++) {
        const struct digest *digest = &g_array_index(digests, struct digest, i);
        const struct digest *other =
            bsearch(digest, others->data, others->len, sizeof *other, compare_places);
        if (!other || other->sum != digest->sum) {
            note_difference(first, digest, rank, other ? "differs" : if_absent);
            return;
        }
    }
}

static int count_ranks(const char *directory)
{
    int count = 0;
    g_autoptr(GDir) entries = g_dir_open(directory, 0, NULL);
    for (const char *name; entries && (name = g_dir_read_name(entries));)
        count = MAX(count, atoi(name) + 1);
    return count;
}

static int compare_runs(const char *plain, const char *faulty, int64_t fault_step, int status)
{
    struct difference first = {0};
    for (int rank = 0, ranks = count_ranks(plain); rank < ranks; rank++) {
        g_autoptr(GArray) expected = read_digests(plain, rank);
        g_autoptr(GArray) found = read_digests(faulty, rank);
        if (!expected || !found) {
            say("verify: the checksums of rank %d are not in %s, which every host must see; set "
                "XDG_CACHE_HOME",
                rank, expected ? faulty : plain);
            g_free(first.region);
            return EX_UNAVAILABLE;
        }
        look_up_all(found, expected, rank, "is saved only in the run with a fault", &first);
        if (status == 0)
            look_up_all(expected, found, rank, "is saved only in the run without a fault", &first);
    }
    if (first.found)
        say("verify: region \"%s\" of rank %d %s at step %" PRId64 ", %s", first.region, first.rank,
            first.how, first.step,
            first.step < fault_step
                ? "before the fault: the program does not repeat itself even without one"
                : "after the recovery: it depends on state that is not protected");
    else if (status == 0)
        say("verify: every checkpoint is the same with a recovery as without");
    else
        say("verify: the run with a fault ended with status %d before any checkpoint differed",
            status);
    g_free(first.region);
    return first.found || status != 0 ? STATUS_DIFFERS : 0;
}

/* Just after a checkpoint in the middle, which has others to follow it. */
static bool choose_fault_step(const char *plain, int64_t *step)
{
    g_autoptr(GArray) digests = read_digests(plain, 0);
    if (!digests || digests->len == 0)
        return false;
    int64_t last = g_array_index(digests, struct digest, digests->len - 1).step;
    for (unsigned i = digests->len / 2 + 1; i-- > 0;) {
        *step = g_array_index(digests, struct digest, i).step + 1;
        if (*step <= last)
            return true;
    }
    return false;
}

static int run_into(const struct options *options, const char *directory)
{
    g_mkdir_with_parents(directory, 0700);
    g_setenv(LAUNCH_ENV_DIGESTS, directory, TRUE);
    return job_run(options);
}

static int run_twice(struct options *options, const char *directory)
{
    g_autofree char *plain = g_build_filename(directory, "plain", NULL);
    g_autofree char *faulty = g_build_filename(directory, "faulty", NULL);
    say("verify: first run, without a fault");
    int status = run_into(options, plain);
    if (status != 0)
        return status;
    int64_t step;
    if (!choose_fault_step(plain, &step)) {
        say("verify: it takes two checkpoints to compare, and %s holds fewer; run longer, and see "
            "that every host shares that directory",
            directory);
        return EX_USAGE;
    }

    g_autofree char *spec = g_strdup_printf("kill:rank=0,step=%" PRId64, step);
    options_set(options, "inject", spec, NULL);
    say("verify: second run, with a fault at step %" PRId64, step);
    status = run_into(options, faulty);
    if (status == EX_TEMPFAIL || status > 128)
        return status;
    return compare_runs(plain, faulty, step, status);
}

int verify_run(struct options *options)
{
    const struct settings *settings = &options->settings;
    if (settings->inject || settings->job || settings->requeue) {
        say("--verify runs jobs of its own, so it cannot be combined with %s",
            settings->inject ? "--inject"
            : settings->job  ? "--job"
                             : "--requeue");
        return EX_USAGE;
    }
    /* Both runs must checkpoint at the same steps. */
    if (settings->interval.kind != INTERVAL_STEPS)
        options_set(options, "interval", "1steps", NULL);

    g_autofree char *directory =
        g_build_filename(g_get_user_cache_dir(), "ftckpt-verify-XXXXXX", NULL);
    g_mkdir_with_parents(g_get_user_cache_dir(), 0700);
    if (!g_mkdtemp(directory)) {
        say("cannot create %s: %s", directory, g_strerror(errno));
        return EX_UNAVAILABLE;
    }
    int status = run_twice(options, directory);
    remove_tree(directory);
    return status;
}
