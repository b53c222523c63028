#include "sidecar/modules/diagnosis/correlator.h"

#include "common/clock.h"
#include "diag/verdict.h"
#include "sidecar/modules/diagnosis/protocol.h"
#include "sidecar/util/loop.h"

#define RETRY_SECONDS 0.05
#define LONGEST_WAIT 60.0  /* for expects_more */
#define ANSWER_SECONDS 2.0 /* beyond a probe's own limit */
#define REVIEWS_IN_WINDOW 10

/* A probe that was asked to break a tie. */
struct test {
    json_t *result; /* NULL until it is in */
    double deadline;
};

struct desk {
    const struct rules *rules;
    struct desk_owner owner;
    struct window *window;
    json_t *confirmations;
    json_t *standing;   /* verdicts that were delivered, by key */
    GHashTable *tests;  /* by probe, node and component */
    GHashTable *passed; /* probe and node */
    struct event *timer;
    double due;       /* of the timer, or 0 */
    double news_time; /* when the oldest symptom without a review came, or 0 */
};

static void review_within(struct desk *desk, double seconds)
{
    if (desk->due && desk->due <= clock_now() + seconds)
        return;
    desk->due = clock_now() + seconds;
    loop_after(desk->timer, seconds);
}

static const char *first_node(const json_t *verdict)
{
    const char *node = json_string_value(json_array_get(json_object_get(verdict, "nodes"), 0));
    return node ? node : "";
}

char *verdict_key(const json_t *verdict)
{
    enum scope scope = SCOPE_NODE;
    scope_parse(json_text(verdict, "scope"), &scope);
    return g_strjoin(
        "\n", json_text(verdict, "cause"), json_text(verdict, "harm"), json_text(verdict, "class"),
        scope == SCOPE_NODE && !g_str_equal(json_text(verdict, "cause"), CAUSE_UNEXPLAINED)
            ? ""
            : json_text(verdict, "component"),
        scope < SCOPE_SWITCH ? first_node(verdict) : "",
        json_flag(verdict, "trusted") ? "trusted" : "", NULL);
}

static bool ends_a_rank(const struct symptom *symptom)
{
    return symptom->rank != SYMPTOM_NO_RANK && symptom->severity == SEVERITY_FATAL;
}

bool verdict_ended_a_rank(const json_t *verdict)
{
    size_t index;
    const json_t *evidence;
    struct symptom symptom;
    json_array_foreach (json_object_get(verdict, "evidence"), index, evidence)
        if (symptom_from_json(evidence, &symptom) && ends_a_rank(&symptom))
            return true;
    return false;
}

static void free_test(void *data)
{
    json_decref(((struct test *)data)->result);
    g_free(data);
}

static bool probe_passed(void *argument, const char *probe, const char *node)
{
    g_autofree char *key = g_strjoin("\n", probe, node, NULL);
    return g_hash_table_contains(((struct desk *)argument)->passed, key);
}

static guint switches_above(void *argument, const char *node, struct watched_switch *found)
{
    const struct desk_owner *owner = &((struct desk *)argument)->owner;
    return owner->switches_above ? owner->switches_above(owner->argument, node, found) : 0;
}

/* Returns whether an answer is still to come. */
static bool have_probed(struct desk *desk, const json_t *verdict)
{
    const char *node = first_node(verdict), *component = json_text(verdict, "component");
    bool waiting = false;
    size_t index;
    const json_t *name;
    json_array_foreach (json_object_get(verdict, "probes_wanted"), index, name) {
        const struct rule *rule = rules_find(desk->rules, json_string_value(name));
        g_autofree char *key = g_strjoin("\n", rule->name, node, component, NULL);
        struct test *test = g_hash_table_lookup(desk->tests, key);
        bool is_new = !test;
        if (is_new) {
            test = g_new0(struct test, 1);
            test->deadline = clock_now() + rule->probe->timeout + ANSWER_SECONDS;
            g_hash_table_insert(desk->tests, g_strdup(key), test);
            desk->owner.probe(desk->owner.argument, rule, node, component);
        }
        if (is_new || (!test->result && clock_now() < test->deadline)) {
            review_within(desk, test->deadline - clock_now());
            waiting = true;
        }
    }
    return waiting;
}

/* Lists the probes that were run for the verdict's node and bear on its symptoms. */
static void attach_probes(const struct desk *desk, json_t *verdict)
{
    const json_t *lead = json_array_get(json_object_get(verdict, "evidence"), 0);
    const struct rule *seen =
        rules_resolve(desk->rules, json_text(lead, "class"), json_text(lead, "detail"));
    if (!seen || g_hash_table_size(desk->tests) == 0)
        return;
    g_autoptr(GPtrArray) roots = rules_roots(desk->rules, seen);
    json_auto_t *probes = json_array();
    GHashTableIter each;
    g_hash_table_iter_init(&each, desk->tests);
    for (void *key, *value; g_hash_table_iter_next(&each, &key, &value);) {
        g_auto(GStrv) parts = g_strsplit(key, "\n", 3);
        const struct rule *probe = rules_find(desk->rules, parts[0]);
        json_t *result = ((struct test *)value)->result;
        bool bears = false;
        for (guint i = 0; probe && i < roots->len; i++)
            bears |= g_ptr_array_find(((struct rule *)roots->pdata[i])->effects, probe, NULL);
        if (result && bears && g_str_equal(parts[1], first_node(verdict)))
            json_array_append(probes, result);
    }
    if (json_array_size(probes))
        json_object_set(verdict, "probes", probes);
}

static bool is_rank_end(const struct sighting *sighting, const void *unused G_GNUC_UNUSED)
{
    return ends_a_rank(&sighting->symptom);
}

static json_int_t count_in(const json_t *verdict, const json_t *symptom)
{
    static const char *const keys[] = {"class", "detail", "component"};
    size_t index;
    const json_t *other;
    json_array_foreach (json_object_get(verdict, "evidence"), index, other) {
        bool same = true;
        for (size_t i = 0; i < G_N_ELEMENTS(keys); i++)
            same &= g_str_equal(json_text(other, keys[i]), json_text(symptom, keys[i]));
        if (same)
            return json_whole(other, "count");
    }
    return 0;
}

/* The level above must hear that a fault goes on, or it would take it for over. */
static void deliver_growth(const struct desk *desk, const json_t *verdict, const json_t *earlier)
{
    json_auto_t *growth = json_copy((json_t *)verdict);
    json_t *evidence = json_array(), *symptom;
    json_object_set_new(growth, "evidence", evidence);
    size_t index;
    json_array_foreach (json_object_get(verdict, "evidence"), index, symptom) {
        json_int_t more = count_in(verdict, symptom) - count_in(earlier, symptom);
        json_auto_t *copy = json_copy(symptom);
        json_object_set_new(copy, "count", json_integer(more));
        if (more > 0)
            json_array_append(evidence, copy);
    }
    if (json_array_size(evidence))
        desk->owner.deliver(desk->owner.argument, growth);
}

/* Returns whether the verdict stands. A grave one does not wait for its probes. */
static bool consider(struct desk *desk, json_t *verdict, const char *key)
{
    bool urgent = verdict_harm(verdict) >= HARM_SEVERE || verdict_ended_a_rank(verdict);
    bool for_us = desk->owner.is_highest || !json_flag(verdict, "shared");
    const json_t *earlier = json_object_get(desk->standing, key);
    if (for_us && json_flag(verdict, "trusted") && have_probed(desk, verdict) && !urgent)
        return earlier != NULL;
    json_object_del(verdict, "probes_wanted");
    if (!earlier || verdict_ended_a_rank(verdict) ||
        json_flag(verdict, "confirmed") > json_flag(earlier, "confirmed")) {
        attach_probes(desk, verdict);
        desk->owner.deliver(desk->owner.argument, verdict);
    } else if (!for_us) {
        deliver_growth(desk, verdict, earlier);
    }
    return true;
}

static gboolean is_stale(void *key G_GNUC_UNUSED, void *test, void *desk)
{
    return clock_now() > ((struct test *)test)->deadline + ((struct desk *)desk)->rules->window;
}

void desk_review(struct desk *desk)
{
    desk->due = desk->news_time = 0;
    evtimer_del(desk->timer);
    window_expire(desk->window, clock_wall() - desk->rules->window);
    if (g_hash_table_foreach_remove(desk->tests, is_stale, desk))
        g_hash_table_remove_all(desk->passed);

    struct knowledge knowledge = {desk, switches_above, probe_passed, desk->confirmations};
    json_auto_t *verdicts = diagnose(desk->rules, desk->window, &knowledge);
    json_t *standing = json_object(), *verdict;
    size_t index;
    json_array_foreach (verdicts, index, verdict) {
        g_autofree char *key = verdict_key(verdict);
        if (consider(desk, verdict, key))
            json_object_set(standing, key, verdict);
    }
    const char *key;
    json_object_foreach (desk->standing, key, verdict)
        if (!json_object_get(standing, key) &&
            (verdict_harm(verdict) != HARM_NONE || json_flag(verdict, "shared")))
            desk->owner.withdraw(desk->owner.argument, verdict);
    json_decref(desk->standing);
    desk->standing = standing;

    /* A rank ends once, so that the next one to end is news again. */
    window_forget(desk->window, is_rank_end, NULL);
    if (json_array_size(verdicts))
        review_within(desk, desk->rules->window / REVIEWS_IN_WINDOW);
}

static void on_timer(LOOP_EVENT, void *argument)
{
    struct desk *desk = argument;
    desk->due = 0;
    if (desk->news_time && clock_now() - desk->news_time < LONGEST_WAIT &&
        desk->owner.expects_more && desk->owner.expects_more(desk->owner.argument))
        review_within(desk, RETRY_SECONDS);
    else
        desk_review(desk);
}

void desk_add(struct desk *desk, const struct symptom *symptom, double patience)
{
    struct symptom now = *symptom;
    now.time = clock_wall();
    if (!window_add(desk->window, desk->rules, &now))
        return;
    if (!desk->news_time)
        desk->news_time = clock_now();
    review_within(desk, patience);
}

void desk_probe_result(struct desk *desk, const char *node, const char *component,
                       const json_t *result)
{
    const char *probe = json_text(result, "probe");
    g_autofree char *key = g_strjoin("\n", probe, node, component, NULL);
    struct test *test = g_hash_table_lookup(desk->tests, key);
    if (test && !test->result) {
        test->result = json_deep_copy(result);
        json_object_del(test->result, "symptom");
        if (g_str_equal(json_text(result, "outcome"), OUTCOME_PASSED))
            g_hash_table_add(desk->passed, g_strjoin("\n", probe, node, NULL));
        review_within(desk, 0);
    }
    struct symptom symptom;
    if (symptom_from_json(json_object_get(result, "symptom"), &symptom)) {
        if (!symptom.component[0])
            symptom_set(symptom.component, "%s", component);
        desk_add(desk, &symptom, 0);
    }
}

static bool is_on_node(const struct sighting *sighting, const void *node)
{
    return g_str_equal(sighting->symptom.node, node);
}

void desk_forget_node(struct desk *desk, const char *node)
{
    window_forget(desk->window, is_on_node, node);
    g_hash_table_remove_all(desk->tests);
    g_hash_table_remove_all(desk->passed);
    desk_review(desk);
}

void desk_set_rules(struct desk *desk, const struct rules *rules)
{
    desk->rules = rules;
    review_within(desk, 0);
}

void desk_set_confirmations(struct desk *desk, json_t *confirmations)
{
    json_decref(desk->confirmations);
    desk->confirmations = json_incref(confirmations);
}

struct desk *desk_new(struct event_base *base, const struct rules *rules, struct desk_owner owner)
{
    struct desk *desk = g_new(struct desk, 1);
    *desk =
        (struct desk){.rules = rules,
                      .owner = owner,
                      .window = window_new(),
                      .standing = json_object(),
                      .tests = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_test),
                      .passed = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL),
                      .timer = evtimer_new(base, on_timer, desk)};
    return desk;
}

void desk_free(struct desk *desk)
{
    if (!desk)
        return;
    window_free(desk->window);
    json_decref(desk->standing);
    json_decref(desk->confirmations);
    g_hash_table_unref(desk->tests);
    g_hash_table_unref(desk->passed);
    event_free(desk->timer);
    g_free(desk);
}
