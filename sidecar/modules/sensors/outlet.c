#include "sidecar/modules/sensors/outlet.h"

#include "common/clock.h"
#include "sidecar/messages/job.h"
#include "sidecar/modules/sensors/places.h"
#include "sidecar/modules/sensors/victims.h"
#include "sidecar/util/worker_thread.h"

#include <event2/event.h>
#include <glib.h>
#include <string.h>

/* A decision matters more than a place, so hwloc gets only this long. */
#define PLACE_MICROSECONDS 250000

enum {
    QUEUE_LIMIT = 256
};

struct held {
    struct symptom symptom;
    double since;
};

struct loader {
    struct outlet *outlet; /* only for the loop */
    char *root;
    struct places *places;
};

struct outlet {
    struct module *module;
    struct victims *victims;
    GQueue untied; /* wait for a rank to die of them */

    struct loader *loader;
    struct background *loading;
    enum {
        PLACES_UNASKED,
        PLACES_AWAITED,
        PLACES_SETTLED
    } wait;
    struct event *patience;
    GQueue unplaced;
};

static void publish(struct outlet *outlet, struct symptom *symptom)
{
    if (!outlet->loading)
        places_describe(outlet->loader->places, symptom);
    symptom_set(symptom->node, "%s", module_host(outlet->module));
    g_autofree char *type = g_strconcat("fault.", symptom->class, NULL);
    module_publish(outlet->module, message_new(type, symptom_to_json(symptom)));
}

static void stop_waiting(struct outlet *outlet)
{
    outlet->wait = PLACES_SETTLED;
    for (struct held *held; (held = g_queue_pop_head(&outlet->unplaced)); g_free(held))
        publish(outlet, &held->symptom);
}

static void on_impatience(evutil_socket_t fd, short what, void *arg)
{
    (void)fd, (void)what;
    stop_waiting(arg);
}

static void load_places(void *data)
{
    struct loader *loader = data;
    loader->places = places_load(loader->root);
}

static void on_places(void *data)
{
    struct outlet *outlet = ((struct loader *)data)->outlet;
    outlet->loading = NULL;
    stop_waiting(outlet);
}

static void loader_free(void *data)
{
    struct loader *loader = data;
    places_free(loader->places);
    g_free(loader->root);
    g_free(loader);
}

static void ask_for_places(struct outlet *outlet)
{
    outlet->loading = background_start(
        module_event_base(outlet->module),
        (struct background_task){load_places, on_places, loader_free, outlet->loader}, NULL);
    outlet->wait = PLACES_AWAITED;
    evtimer_add(outlet->patience, (&(struct timeval){0, PLACE_MICROSECONDS}));
}

static void hold(GQueue *queue, const struct symptom *symptom)
{
    g_queue_push_tail(queue, g_memdup2(&(struct held){*symptom, clock_now()}, sizeof(struct held)));
}

void outlet_put(struct outlet *outlet, const struct symptom *given)
{
    struct symptom symptom = *given;
    symptom.time = clock_wall();
    if (!victims_tie(outlet->victims, &symptom, clock_now()) && symptom_is_personal(&symptom)) {
        hold(&outlet->untied, &symptom);
        if (outlet->untied.length > QUEUE_LIMIT)
            g_free(g_queue_pop_head(&outlet->untied));
        return;
    }
    if (outlet->wait == PLACES_UNASKED && places_could_know(&symptom))
        ask_for_places(outlet);
    if (outlet->unplaced.length == QUEUE_LIMIT)
        stop_waiting(outlet);
    if (outlet->wait == PLACES_AWAITED)
        hold(&outlet->unplaced, &symptom);
    else
        publish(outlet, &symptom);
}

static void tie_again(struct outlet *outlet)
{
    for (guint left = outlet->untied.length; left > 0; left--) {
        g_autofree struct held *held = g_queue_pop_head(&outlet->untied);
        if (clock_now() - held->since > VICTIM_SECONDS)
            continue;
        if (victims_tie(outlet->victims, &held->symptom, clock_now()))
            publish(outlet, &held->symptom);
        else
            g_queue_push_tail(&outlet->untied, g_steal_pointer(&held));
    }
}

void outlet_hear_rank(struct outlet *outlet, const struct message *message)
{
    int64_t process =
        message_integer(message, "launch") << 32 | message_integer(message, "process");
    if (strcmp(message->type, "rank.progress") == 0 && message_integer(message, "pid") > 0) {
        victims_running(outlet->victims, process, (int)message_integer(message, "rank"),
                        (int)message_integer(message, "pid"));
    } else if (strcmp(message->type, "rank.exit") == 0) {
        bool signalled = message_integer(message, "ending") == ENDING_SIGNALLED;
        victims_ended(outlet->victims, process,
                      signalled ? (int)message_integer(message, "code") : 0, clock_now());
        tie_again(outlet);
    }
}

struct outlet *outlet_new(struct module *module, const char *root)
{
    struct outlet *outlet = g_new0(struct outlet, 1);
    outlet->module = module;
    outlet->victims = victims_new();
    outlet->loader =
        g_memdup2(&(struct loader){outlet, g_strdup(root), NULL}, sizeof(struct loader));
    outlet->patience = evtimer_new(module_event_base(module), on_impatience, outlet);
    return outlet;
}

void outlet_free(struct outlet *outlet)
{
    if (outlet->loading)
        background_abandon(outlet->loading);
    else
        loader_free(outlet->loader);
    event_free(outlet->patience);
    g_queue_clear_full(&outlet->untied, g_free);
    g_queue_clear_full(&outlet->unplaced, g_free);
    victims_free(outlet->victims);
    g_free(outlet);
}
