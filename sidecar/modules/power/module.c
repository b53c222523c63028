#include "sidecar/modules/power/module.h"

#include "common/clock.h"
#include "sidecar/modules/power/rapl.h"
#include "sidecar/modules/power/share.h"
#include "sidecar/overlay/daemon.h"

#include <math.h>

static const double DEFAULT_INTERVAL = 1, SHORTEST_INTERVAL = 0.01;

/* A node at its limit would use more, and an idle one must be able to show that it has woken. */
static const double HEADROOM = 1.2, LEAST_DEMAND = 0.2;

struct use {
    double watts, demand, ceiling, held;
    json_int_t nodes, epoch, round;
};

struct child {
    struct use use;
    bool heard;
    struct unanswered granted;
};

struct power {
    struct module *module;
    struct module_timer *timer;
    bool on;

    double allowance; /* from above: INFINITY for no limit, NAN until it is known */
    json_int_t master_epoch, master_round;

    struct rapl *rapl; /* on a node */
    bool warned;

    GHashTable *children; /* at a master, by name */
    json_int_t epoch, round;
    struct use total;
};

static void warn(struct power *power, const struct problem *problem)
{
    if (!power->warned)
        module_notice(power->module, "no power control on %s: %s", module_host(power->module),
                      problem->text);
    power->warned = true;
}

static void report(struct power *power, struct use use)
{
    power->total = use;
    if (module_level(power->module) == LEVEL_ROOT)
        return;
    module_report(
        power->module,
        message_new("power.use", json_pack("{s:f, s:f, s:f, s:f, s:I, s:I, s:I}", "watts",
                                           use.watts, "demand", use.demand, "ceiling", use.ceiling,
                                           "held", use.held, "nodes", use.nodes, "epoch",
                                           power->master_epoch, "round", power->master_round)));
}

/* One that cannot be measured still reports, with nothing, so that its master need not wait. */
static void measure_node(struct power *power)
{
    struct use use = {0};
    struct problem problem;
    if (power->rapl) {
        use = (struct use){
            .ceiling = rapl_ceiling(power->rapl), .held = rapl_limit(power->rapl), .nodes = 1};
        if (rapl_read(power->rapl, clock_now(), &use.watts, &problem) < 0)
            warn(power, &problem);
        use.demand = CLAMP(HEADROOM * use.watts, LEAST_DEMAND * use.ceiling, use.ceiling);
    }
    report(power, use);
}

static double own_budget(const struct power *power)
{
    const json_t *budget = json_object_get(module_policy(power->module), "power-budget");
    return budget ? json_number_value(budget) : INFINITY;
}

static struct child *get_child(struct power *power, const char *name)
{
    struct child *child = g_hash_table_lookup(power->children, name);
    if (!child) {
        child = g_new0(struct child, 1);
        g_hash_table_insert(power->children, g_strdup(name), child);
    }
    return child;
}

/* With `watts` NAN it only makes the epoch known. */
static void grant(struct power *power, const char *name, double watts)
{
    struct child *child = get_child(power, name);
    json_t *body = json_pack("{s:I, s:I}", "epoch", power->epoch, "round", power->round);
    if (!isnan(watts)) {
        json_object_set_new(body, "watts", isinf(watts) ? json_null() : json_real(watts));
        unanswered_add(&child->granted, power->round, fmin(watts, child->use.ceiling));
    }
    module_send(power->module, name, message_new("power.grant", body));
}

static void add_use(struct use *total, const struct use *use, double held)
{
    total->watts += use->watts;
    total->demand += use->demand;
    total->ceiling += use->ceiling;
    total->held += held;
    total->nodes += use->nodes;
}

static void run_master(struct power *power)
{
    const json_t *names = module_children(power->module);
    size_t count = json_array_size(names);
    g_autofree struct share *shares = g_new(struct share, count);
    struct use total = {0};
    bool all_follow = true;
    for (size_t index = 0; index < count; index++) {
        const struct child *child =
            get_child(power, json_string_value(json_array_get(names, index)));
        shares[index] = (struct share){child->use.demand, child->use.ceiling,
                                       fmax(child->use.held, unanswered_most(&child->granted)), 0};
        add_use(&total, &child->use, shares[index].held);
        all_follow &= child->heard && child->use.epoch == power->epoch;
    }
    double budget = fmin(power->allowance, own_budget(power));
    bool may_raise = all_follow && !isnan(power->allowance);
    share_divide(shares, count, budget, may_raise);
    power->round++;
    for (size_t index = 0; index < count; index++) {
        const char *name = json_string_value(json_array_get(names, index));
        bool decided = get_child(power, name)->heard &&
                       (may_raise || shares[index].grant < shares[index].held);
        grant(power, name, !decided ? NAN : isinf(budget) ? INFINITY : shares[index].grant);
    }
    /* What it was allowed it may hand out at any moment, so it holds that too. */
    total.ceiling = fmin(total.ceiling, own_budget(power));
    total.demand = fmin(total.demand, total.ceiling);
    if (!isnan(power->allowance))
        total.held = fmax(total.held, fmin(budget, total.ceiling));
    if (all_follow)
        report(power, total);
}

static void run_interval(void *state)
{
    struct power *power = state;
    if (module_level(power->module) == LEVEL_NODE) {
        measure_node(power);
    } else if (!module_is_acting(power->module)) {
        power->epoch = 0;
    } else {
        power->epoch = power->epoch ? power->epoch : g_get_real_time();
        run_master(power);
    }
}

static enum disposition take_use(void *state, const struct message *message)
{
    struct power *power = state;
    if (strcmp(message->from, module_path(power->module)) == 0)
        return MESSAGE_PASS;
    g_autofree char *name = g_path_get_basename(message->from);
    struct child *child = get_child(power, name);
    child->heard = true;
    child->use = (struct use){
        message_number(message, "watts"),   message_number(message, "demand"),
        message_number(message, "ceiling"), message_number(message, "held"),
        message_integer(message, "nodes"),  message_integer(message, "epoch"),
        message_integer(message, "round"),
    };
    if (child->use.epoch == power->epoch)
        unanswered_drop_through(&child->granted, child->use.round);
    return MESSAGE_HANDLED;
}

static enum disposition take_grant(void *state, const struct message *message)
{
    struct power *power = state;
    const json_t *watts = json_object_get(message->body, "watts");
    if (!power->on || message_integer(message, "epoch") < power->master_epoch)
        return MESSAGE_HANDLED;
    power->master_epoch = message_integer(message, "epoch");
    power->master_round = message_integer(message, "round");
    if (watts)
        power->allowance = json_is_null(watts) ? INFINITY : json_number_value(watts);
    struct problem problem;
    if (watts && power->rapl && rapl_set_limit(power->rapl, power->allowance, &problem) < 0)
        warn(power, &problem);
    return MESSAGE_HANDLED;
}

static enum disposition answer(void *state, const struct message *request)
{
    struct power *power = state;
    json_t *body = json_pack("{s:b, s:f, s:f, s:I, s:o*}", "on", power->on, "watts",
                             power->total.watts, "limit", power->total.held, "nodes",
                             power->total.nodes, "budget", json_real(own_budget(power)));
    module_reply(power->module, request, message_new("power.figures", body));
    return MESSAGE_HANDLED;
}

static void open_packages(struct power *power, const json_t *settings)
{
    g_autoptr(GString) root = g_string_new(json_text(settings, "root"));
    g_string_replace(root, "%h", module_host(power->module), 0);
    g_autofree char *memory =
        g_strconcat(module_directory(power->module), "/power-", module_host(power->module), NULL);
    struct problem problem;
    power->rapl = rapl_open(root->str, memory, &problem);
    if (!power->rapl)
        warn(power, &problem);
}

static enum disposition follow_policy(void *state, const struct message *message G_GNUC_UNUSED)
{
    struct power *power = state;
    const json_t *policy = module_policy(power->module),
                 *settings = json_object_get(policy, "power");
    bool was_on = power->on;
    power->on = settings != NULL;
    if (!power->on) {
        module_timer_stop(power->timer);
        g_clear_pointer(&power->rapl, rapl_close);
        g_hash_table_remove_all(power->children);
        power->total = (struct use){0};
        power->warned = false;
        return MESSAGE_PASS;
    }
    if (!was_on) {
        power->allowance = module_level(power->module) == LEVEL_ROOT ? INFINITY : NAN;
        if (module_level(power->module) == LEVEL_NODE)
            open_packages(power, settings);
    }
    double interval = json_number(settings, "interval");
    module_timer_start(power->timer, 0,
                       interval > 0 ? MAX(interval, SHORTEST_INTERVAL) : DEFAULT_INTERVAL);
    return MESSAGE_PASS;
}

static void *start(struct module *module, struct problem *problem G_GNUC_UNUSED)
{
    struct power *power = g_new(struct power, 1);
    *power = (struct power){
        .module = module,
        .timer = module_timer_new(module, run_interval),
        .children = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free),
    };
    module_subscribe(module, "power.use", take_use);
    module_subscribe(module, "power.grant", take_grant);
    module_subscribe(module, "power.list", answer);
    module_subscribe(module, "tree.policy", follow_policy);
    follow_policy(power, NULL);
    return power;
}

static void stop(void *state)
{
    struct power *power = state;
    rapl_close(power->rapl);
    g_hash_table_unref(power->children);
    g_free(power);
}

const struct module_type power_module = {
    MODULE_ABI, "power", LEVEL_NODE | LEVEL_GROUP | LEVEL_ROOT, start, stop,
};
