#include "sidecar/durable/tier.h"

#include "common/clock.h"
#include "common/hostlist.h"
#include "diag/json.h"
#include "sidecar/durable/chore.h"
#include "sidecar/durable/errand.h"

#include <inttypes.h>
#include <unistd.h>

#define TICK_SECONDS 0.25
#define AUTO_LEAST_SECONDS 60.0
#define AUTO_SHARE 0.05 /* of the time is spent flushing, at most */

enum {
    OVERTAKINGS_TO_WARN = 5
};

/* A flush goes through these in order. Only a scavenge sends parity; only a failure is tidied. */
enum stage {
    IDLE,
    SENDING_DATA,
    SENDING_PARITY,
    SEALING,
    TIDYING,
};

struct flush {
    enum stage stage;
    struct generation generation;
    bool scavenging, succeeded;
    bool stuck; /* the file system does not answer */
    double began;
    struct problem problem;
};

struct tier {
    const struct settings *settings;
    struct tier_owner owner;
    char *archive, *stores;
    int workers;
    char **hosts;
    int lock;
    GArray *copies;

    struct errand errand;
    struct chore *chore;
    struct flush flush;

    struct generation waiting; /* committed, and not yet tried */
    int64_t waiting_step, flushed_step;
    double flushed_at, flush_seconds; /* the last attempt; 0 before the first */
    int overtakings;                  /* in a row */
    bool aside, failing;
};

static void advance(struct tier *tier);

static void tell(const struct tier *tier, const char *event, json_t *fields, const char *format,
                 ...) G_GNUC_PRINTF(4, 5);

static void tell(const struct tier *tier, const char *event, json_t *fields, const char *format,
                 ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    tier->owner.tell(tier->owner.arg, event, fields, text);
}

static json_t *name_generation(struct generation generation)
{
    char text[GENERATION_TEXT_SIZE];
    return json_pack("{s:s}", "generation", generation_format(generation, text));
}

static struct copy *copy_at(const struct tier *tier, guint index)
{
    return &g_array_index(tier->copies, struct copy, index);
}

const char *tier_path(const struct tier *tier)
{
    return tier->archive;
}

const GArray *tier_copies(const struct tier *tier)
{
    return tier->copies;
}

const struct copy *tier_newest(const struct tier *tier, struct generation ceiling)
{
    for (guint i = 0; i < tier->copies->len; i++)
        if (copy_at(tier, i)->state == COPY_WHOLE &&
            (!generation_exists(ceiling) ||
             generation_compare(copy_at(tier, i)->generation, ceiling) < 0))
            return copy_at(tier, i);
    return NULL;
}

static bool is_saved(const struct tier *tier, struct generation generation)
{
    const struct copy *newest = tier_newest(tier, (struct generation){0});
    return newest && generation_compare(newest->generation, generation) >= 0;
}

/* Has the chore spare the newest `count` whole copies, and whatever lies between them. */
static void spare_newest(const struct tier *tier, struct chore *chore, int count)
{
    for (guint i = 0; i < tier->copies->len && count > 0; i++) {
        g_array_append_val(chore->kept, copy_at(tier, i)->generation);
        count -= copy_at(tier, i)->state == COPY_WHOLE;
    }
}

static void on_chore_done(void *tier)
{
    advance(tier);
}

static void begin_chore(struct tier *tier, struct chore *chore, enum stage stage)
{
    chore_free(tier->chore);
    tier->chore = chore;
    tier->flush.stage = stage;
    chore_start(chore, tier->owner.base, on_chore_done, tier);
}

static void keep_lock(struct tier *tier, struct chore *chore)
{
    if (chore->lock < 0)
        return;
    if (tier->lock >= 0)
        close(tier->lock);
    tier->lock = chore->lock;
    chore->lock = -1;
}

static void forget_pruned(struct tier *tier, const struct chore *chore)
{
    g_array_set_size(tier->copies, MIN(tier->copies->len, chore->kept->len));
}

/* On a full file system the oldest copy makes room for the next, but the last one never does. */
static void tidy(struct tier *tier, bool full)
{
    struct chore *chore = chore_new(CHORE_PRUNE, tier->archive);
    spare_newest(tier, chore, full ? MAX(tier->settings->durable_keep - 1, 1) : INT_MAX);
    forget_pruned(tier, chore);
    begin_chore(tier, chore, TIDYING);
}

static void fail_flush(struct tier *tier, const char *why, bool full)
{
    struct flush *flush = &tier->flush;
    problem_describe(&flush->problem, "%s", why);
    if (!flush->scavenging && !tier->failing)
        tell(tier, "flush.failed", name_generation(flush->generation),
             "warning: no durable copy could be made; the job goes on, and will try again: %s",
             why);
    else
        tier->owner.tell(tier->owner.arg, "flush.failed", name_generation(flush->generation), NULL);
    tier->failing = true;
    tidy(tier, full);
}

/* A later checkpoint took the slot, or a node was lost. The next commit is tried at once. */
static void retry_flush(struct tier *tier, bool overtaken)
{
    tier->aside |= overtaken;
    tier->flushed_at = 0;
    if (overtaken && ++tier->overtakings == OVERTAKINGS_TO_WARN)
        fail_flush(tier,
                   "checkpoints are overwritten before they can be copied; try a longer --interval",
                   false);
    else
        tidy(tier, false);
}

static void seal(struct tier *tier)
{
    struct chore *chore = chore_new(CHORE_SEAL, tier->archive);
    chore->copy = (struct copy){.generation = tier->flush.generation,
                                .record = tier->owner.record(tier->owner.arg)};
    spare_newest(tier, chore, tier->settings->durable_keep - 1);
    begin_chore(tier, chore, SEALING);
}

static json_t *list_missing(const struct tier *tier)
{
    g_autofree bool *copied = g_new0(bool, (size_t)tier->workers);
    for (guint i = 0; i < tier->errand.ranks->len; i++) {
        int rank = g_array_index(tier->errand.ranks, int, i);
        if (rank >= 0 && rank < tier->workers)
            copied[rank] = true;
    }
    json_t *missing = json_array();
    for (int rank = 0; rank < tier->workers; rank++)
        if (!copied[rank])
            json_array_append_new(missing, json_integer(rank));
    return missing;
}

static void ask(struct tier *tier, const char *type, struct generation generation, json_t *body)
{
    json_object_update_new(body, name_generation(generation));
    errand_start(&tier->errand, tier->hosts, type, body);
}

static void after_sending(struct tier *tier)
{
    struct flush *flush = &tier->flush;
    json_auto_t *missing = flush->stage == SENDING_DATA ? list_missing(tier) : NULL;
    if (tier->errand.failed) {
        fail_flush(tier, tier->errand.problem.text, tier->errand.full);
    } else if (json_array_size(missing) == 0) {
        seal(tier);
    } else if (flush->scavenging) {
        flush->stage = SENDING_PARITY;
        ask(tier, "durable.parity", flush->generation, json_pack("{s:O}", "ranks", missing));
    } else {
        retry_flush(tier, !tier->errand.host_lost);
    }
}

static void announce_copy(const struct tier *tier, const struct chore *chore)
{
    char ranks[256];
    hostlist_fold_numbers((const int *)chore->rebuilt->data, chore->rebuilt->len, ranks,
                          sizeof ranks);
    json_t *fields = name_generation(chore->copy.generation);
    json_object_update_new(fields,
                           json_pack("{s:I, s:I, s:f, s:s}", "step", (json_int_t)chore->copy.step,
                                     "bytes", (json_int_t)chore->copy.bytes, "seconds",
                                     tier->flush_seconds, "rebuilt", ranks));
    if (tier->flush.scavenging || tier->failing)
        tell(tier, "flush", fields, "saved step %" PRId64 " in %s%s%s", chore->copy.step,
             tier->archive,
             !*ranks                    ? ""
             : chore->rebuilt->len == 1 ? "; rebuilt rank "
                                        : "; rebuilt ranks ",
             ranks);
    else
        tier->owner.tell(tier->owner.arg, "flush", fields, NULL);
}

static void after_sealing(struct tier *tier)
{
    struct chore *chore = tier->chore;
    if (chore->failed) {
        fail_flush(tier, chore->problem.text, false);
        return;
    }
    /* The last that it kept is the new copy. */
    g_array_set_size(tier->copies, MIN(tier->copies->len, chore->kept->len - 1));
    json_incref(chore->copy.record);
    g_array_prepend_val(tier->copies, chore->copy);
    tier->flush_seconds = clock_now() - tier->flush.began;
    announce_copy(tier, chore);
    tier->flush.stage = IDLE;
    tier->flush.succeeded = true;
    tier->failing = false;
    tier->overtakings = 0;
}

static void begin_flush(struct tier *tier, struct generation generation, bool scavenging)
{
    tier->flush = (struct flush){SENDING_DATA, generation, scavenging, .began = clock_now()};
    tier->flushed_at = tier->flush.began;
    tier->flushed_step = tier->waiting_step;
    tier->waiting = (struct generation){0};
    ask(tier, "durable.data", generation, json_pack("{s:b}", "aside", tier->aside && !scavenging));
}

static bool flush_is_due(const struct tier *tier)
{
    const struct interval *interval = &tier->settings->durable_interval;
    if (!generation_exists(tier->waiting) || is_saved(tier, tier->waiting))
        return false;
    if (tier->flushed_at == 0)
        return true;
    if (interval->kind == INTERVAL_STEPS)
        return tier->waiting_step - tier->flushed_step >= interval->steps;
    double seconds = interval->kind == INTERVAL_SECONDS
                         ? interval->seconds
                         : MAX(AUTO_LEAST_SECONDS, tier->flush_seconds / AUTO_SHARE);
    return clock_now() >= tier->flushed_at + seconds;
}

/* A chore that is stuck is left to finish, since it may still remove or complete a copy. */
static bool chore_is_over(struct tier *tier)
{
    bool was_stuck = tier->flush.stuck;
    tier->flush.stuck = chore_is_stuck(tier->chore, tier->settings->durable_timeout);
    if (tier->flush.stuck && !was_stuck && !tier->flush.scavenging)
        tell(tier, "flush.failed", name_generation(tier->flush.generation),
             "warning: %s does not answer; the job goes on without new durable copies",
             tier->archive);
    return !tier->chore->background;
}

static void advance(struct tier *tier)
{
    struct flush *flush = &tier->flush;
    if ((flush->stage == SENDING_DATA || flush->stage == SENDING_PARITY) &&
        errand_is_over(&tier->errand, tier->settings->durable_timeout))
        after_sending(tier);
    if (flush->stage == SEALING && chore_is_over(tier))
        after_sealing(tier);
    if (flush->stage == TIDYING && chore_is_over(tier)) {
        keep_lock(tier, tier->chore);
        flush->stage = IDLE;
    }
    if (flush->stage == IDLE && tier->hosts && flush_is_due(tier))
        begin_flush(tier, tier->waiting, false);
}

void tier_committed(struct tier *tier, struct generation generation, int64_t step)
{
    tier->waiting = generation;
    tier->waiting_step = step;
    advance(tier);
}

static enum disposition on_message(void *state, const struct message *message)
{
    struct tier *tier = state;
    errand_hear(&tier->errand, message);
    advance(tier);
    return MESSAGE_PASS;
}

static void on_tick(void *tier)
{
    advance(tier);
}

static void *start_at_root(struct module *module, struct problem *problem)
{
    (void)problem;
    module_subscribe(module, "durable.answer", on_message);
    module_subscribe(module, "tree.verdict", on_message);
    module_subscribe(module, "tree.joined", on_message);
    module_timer_start(module_timer_new(module, on_tick), TICK_SECONDS, TICK_SECONDS);
    return module_argument(module);
}

static void stop_at_root(void *state)
{
    struct tier *tier = state;
    g_clear_pointer(&tier->chore, chore_free);
    tier->flush.stage = IDLE;
}

int tier_attach(struct tier *tier, struct tree *tree, char *const *hosts, int workers,
                struct problem *problem)
{
    static const struct module_type type = {MODULE_ABI, "tier", LEVEL_ROOT, start_at_root,
                                            stop_at_root};
    tier->errand.tree = tree;
    if (!(tier->errand.root = tree_add_module(tree, &type, tier, problem)))
        return -1;
    tier->hosts = g_strdupv((char **)hosts);
    tier->workers = workers;
    return 0;
}

json_t *tier_module_config(const struct tier *tier)
{
    return json_pack("{s:o, s:o}", "stores", json_from_path(tier->stores), "archive",
                     json_from_path(tier->archive));
}

static int fail_silent(const struct tier *tier, struct problem *problem)
{
    return problem_set(problem, "%s has not answered for %g s (--durable-timeout)", tier->archive,
                       tier->settings->durable_timeout);
}

static int wait_a_moment(const struct tier *tier, struct problem *problem)
{
    return tier->owner.wait(tier->owner.arg) ? 0 : problem_set(problem, "it was interrupted");
}

static int await_flush(struct tier *tier, struct problem *problem)
{
    for (advance(tier); tier->flush.stage != IDLE; advance(tier)) {
        if (tier->flush.stuck)
            return fail_silent(tier, problem);
        if (wait_a_moment(tier, problem) < 0)
            return -1;
    }
    return 0;
}

/* Data that is still being sent is given up, unless it is `wanted`. */
static int come_to_rest(struct tier *tier, struct generation wanted, struct problem *problem)
{
    tier->waiting = (struct generation){0};
    if (tier->flush.stage == SENDING_DATA &&
        generation_compare(tier->flush.generation, wanted) != 0) {
        errand_cancel(&tier->errand);
        tier->flush.stage = IDLE;
        tier->flushed_at = 0;
    }
    return await_flush(tier, problem);
}

int tier_rest(struct tier *tier, struct problem *problem)
{
    return come_to_rest(tier, (struct generation){0}, problem);
}

static int await_errand(struct tier *tier, struct problem *problem)
{
    while (!errand_is_over(&tier->errand, tier->settings->durable_timeout)) {
        if (wait_a_moment(tier, problem) < 0) {
            errand_cancel(&tier->errand);
            return -1;
        }
    }
    return tier->errand.failed ? problem_set(problem, "%s", tier->errand.problem.text) : 0;
}

static int do_chore(struct tier *tier, enum chore_kind kind, struct problem *problem)
{
    chore_free(tier->chore);
    struct chore *chore = tier->chore = chore_new(kind, tier->archive);
    for (chore_start(chore, tier->owner.base, NULL, NULL); chore->background;) {
        if (chore_is_stuck(chore, tier->settings->durable_timeout))
            return fail_silent(tier, problem);
        if (wait_a_moment(tier, problem) < 0)
            return -1;
    }
    keep_lock(tier, chore);
    return chore->failed ? problem_set(problem, "%s", chore->problem.text) : 0;
}

struct tier *tier_open(const struct settings *settings, const char *job, struct tier_owner owner,
                       struct problem *problem)
{
    struct tier *tier = g_new(struct tier, 1);
    *tier = (struct tier){.settings = settings,
                          .owner = owner,
                          .lock = -1,
                          .archive = g_build_filename(settings->durable, job, NULL),
                          .stores = g_build_filename(settings->store, job, NULL)};
    errand_init(&tier->errand);
    if (do_chore(tier, CHORE_OPEN, problem) < 0) {
        tier_close(tier);
        return NULL;
    }
    tier->copies = g_steal_pointer(&tier->chore->copies);
    for (guint i = tier->copies->len; i-- > 0;)
        if (copy_at(tier, i)->state == COPY_PARTIAL)
            g_array_remove_index(tier->copies, i);
    return tier;
}

void tier_close(struct tier *tier)
{
    if (!tier)
        return;
    chore_free(tier->chore);
    errand_clear(&tier->errand);
    if (tier->lock >= 0)
        close(tier->lock);
    g_clear_pointer(&tier->copies, g_array_unref);
    g_strfreev(tier->hosts);
    g_free(tier->archive);
    g_free(tier->stores);
    g_free(tier);
}

int tier_stage_in(struct tier *tier, struct generation ceiling, json_t *hosts, bool insist,
                  struct generation *staged, struct problem *problem)
{
    if (tier_rest(tier, problem) < 0)
        return -1;
    problem_describe(problem, "%s holds no other copy", tier->archive);
    for (struct copy *copy; (copy = (struct copy *)tier_newest(tier, ceiling));) {
        double began = clock_now();
        ask(tier, "durable.stage", copy->generation,
            json_pack("{s:O, s:b}", "hosts", hosts, "insist", insist));
        int result = await_errand(tier, problem);
        json_t *fields = name_generation(copy->generation);
        json_object_update_new(fields, json_pack("{s:I, s:i, s:f}", "step", (json_int_t)copy->step,
                                                 "ranks", (int)tier->errand.ranks->len, "seconds",
                                                 clock_now() - began));
        if (result == 0) {
            *staged = copy->generation;
            if (tier->errand.ranks->len > 0)
                tell(tier, "stage-in", fields, "fetched step %" PRId64 " from %s", copy->step,
                     tier->archive);
            else
                json_decref(fields);
            return 0;
        }
        tell(tier, "stage-in.failed", fields,
             "warning: the durable copy of step %" PRId64 " cannot be used: %s", copy->step,
             problem->text);
        if (!tier->errand.damaged)
            break;
        copy->state = COPY_DAMAGED;
    }
    return -1;
}

int tier_scavenge(struct tier *tier, uint64_t born, struct problem *problem)
{
    if (!tier->hosts)
        return 0;
    bool is_last = !generation_exists(tier->waiting);
    tier->flush.scavenging = true;
    if (come_to_rest(tier, is_last ? tier->flush.generation : tier->waiting, problem) < 0)
        return -1;
    errand_start(&tier->errand, tier->hosts, "durable.survey", NULL);
    if (await_errand(tier, problem) < 0)
        return -1;
    g_autoptr(GArray) candidates = g_array_ref(tier->errand.generations);
    int result = 0;
    for (guint i = 0; i < candidates->len; i++) {
        struct generation generation = g_array_index(candidates, struct generation, i);
        if (generation.run < born || is_saved(tier, generation))
            break;
        begin_flush(tier, generation, true);
        if (await_flush(tier, problem) < 0)
            return -1;
        if (tier->flush.succeeded)
            break;
        if (result == 0)
            result = problem_set(problem, "%s", tier->flush.problem.text);
        if (tier->errand.failed)
            break;
    }
    return result;
}

int tier_discard(struct tier *tier, bool wholly, struct problem *problem)
{
    if (tier_rest(tier, problem) < 0)
        return -1;
    /* Once the nodes answer again, none is still writing what was cancelled. */
    if (tier->errand.number > 0) {
        errand_start(&tier->errand, tier->hosts, "durable.survey", NULL);
        if (await_errand(tier, problem) < 0)
            return -1;
    }
    g_array_set_size(tier->copies, 0);
    /* NFS would keep the lock's file, and so the directory, for as long as it is open. */
    if (wholly && tier->lock >= 0) {
        close(tier->lock);
        tier->lock = -1;
    }
    return do_chore(tier, wholly ? CHORE_REMOVE : CHORE_PRUNE, problem);
}
