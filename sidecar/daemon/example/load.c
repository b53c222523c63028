/*
 * An example of a site's module. Each node reports its load average, each master passes up only
 * the busiest node below it, and the root warns when that is above the policy's "load-limit".
 *
 *   cc -shared -fPIC -I PREFIX/include/ftckpt load.c -o load.so -ljansson
 *   ftctl module load load.so
 */
#include "sidecar/daemon/module.h"

#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

static const double PERIOD = 1;

struct load {
    struct module *module;
    json_t *busiest; /* {host, load} of this period, or NULL */
    bool warned;
};

static enum disposition take_sample(void *state, const struct message *message)
{
    struct load *load = state;
    /* A master sees its own summary too, and lets that rise. */
    if (strcmp(message->from, module_path(load->module)) == 0)
        return MESSAGE_PASS;
    if (!load->busiest || message_number(message, "load") >
                              json_number_value(json_object_get(load->busiest, "load"))) {
        json_decref(load->busiest);
        load->busiest = json_incref(message->body);
    }
    return MESSAGE_HANDLED;
}

static void check_limit(struct load *load)
{
    const json_t *limit = json_object_get(module_policy(load->module), "load-limit");
    double highest = json_number_value(json_object_get(load->busiest, "load"));
    bool above = limit && highest > json_number_value(limit);
    if (above && !load->warned)
        module_notice(load->module, "the load on %s is %.1f",
                      json_string_value(json_object_get(load->busiest, "host")), highest);
    load->warned = above;
}

static void end_period(void *state)
{
    struct load *load = state;
    struct sysinfo system;
    if (module_level(load->module) == LEVEL_NODE && sysinfo(&system) == 0)
        load->busiest = json_pack("{s:s, s:f}", "host", module_host(load->module), "load",
                                  (double)system.loads[0] / (1 << SI_LOAD_SHIFT));
    if (load->busiest && module_level(load->module) == LEVEL_ROOT)
        check_limit(load);
    else if (load->busiest) /* if the queue is full, the next period's sample will do */
        (void)module_report(load->module, message_new("site.load", json_incref(load->busiest)));
    json_decref(load->busiest);
    load->busiest = NULL;
}

static void *start(struct module *module, struct problem *problem)
{
    struct load *load = calloc(1, sizeof *load);
    if (!load) {
        problem_describe(problem, "out of memory");
        return NULL;
    }
    load->module = module;
    module_subscribe(module, "site.load", take_sample);
    module_timer_start(module_timer_new(module, end_period), 0, PERIOD);
    return load;
}

static void stop(void *state)
{
    json_decref(((struct load *)state)->busiest);
    free(state);
}

const struct module_type ftckpt_module = {
    MODULE_ABI, "load", LEVEL_NODE | LEVEL_GROUP | LEVEL_ROOT, start, stop,
};
