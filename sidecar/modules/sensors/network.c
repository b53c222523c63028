/* The state, speed and error counters of Ethernet and InfiniBand ports. */
#include "sidecar/modules/sensors/sensor.h"

#include <inttypes.h>
#include <net/if.h>
#include <string.h>

#define ERROR_WINDOW 60.0
#define FLAP_WINDOW 600.0

enum {
    FLAPS = 3,
    CONFIRMING_PASSES = 2
};

struct counter {
    const char *file;
    int64_t ceiling;    /* where it sticks; 0 if it does not */
    uint64_t threshold; /* within ERROR_WINDOW */
};

/* Counters of damage on the wire only. Drops and discards mean congestion, which is no fault. */
static const struct counter ethernet_counters[] = {
    {"statistics/rx_crc_errors", 0, 10},
    {"statistics/rx_frame_errors", 0, 10},
    {"statistics/tx_carrier_errors", 0, 10},
    {0},
};

static const struct counter infiniband_counters[] = {
    {"counters/symbol_error", 65535, 10},
    {"counters/port_rcv_errors", 65535, 10},
    {"counters/link_error_recovery", 255, 3},
    {"counters/local_link_integrity_errors", 15, 2},
    {"counters/excessive_buffer_overrun_errors", 15, 2},
    {0},
};

struct port {
    const char *directory, *name, *state;
    bool up;
    double gigabits;
    struct counter downs;
    const struct counter *counters;
};

static uint64_t read_counter(struct survey *survey, const struct port *port,
                             const struct counter *counter, double window)
{
    int64_t value;
    if (!survey_number(survey, port->directory, counter->file, &value) || value < 0)
        return 0;
    const char *key = survey_format(survey, "%s/%s", port->directory, counter->file);
    struct symptom stuck =
        finding("sensor.saturated", SEVERITY_INFO, port->name,
                "%s is stuck at %" PRId64 ", and hides new errors until it is reset",
                basename(counter->file), value);
    survey_state(survey, key, value > 0 && value == counter->ceiling ? stuck : NO_FINDING, 1);
    return survey_burst(survey, key, survey_growth(survey, key, (uint64_t)value),
                        counter->threshold, window);
}

static void judge_port(struct survey *survey, const struct port *port)
{
    /* A port that has never been up is one that nobody plugged in. */
    int64_t downs = 0;
    bool was_up = survey_peak(survey, port->directory, port->up) > 0 ||
                  (survey->single_pass &&
                   survey_number(survey, port->directory, port->downs.file, &downs) && downs > 1);
    struct symptom down =
        finding("net.link.down", SEVERITY_DEGRADED, port->name, "its state is %s", port->state);
    survey_state(survey, port->directory, was_up && !port->up ? down : NO_FINDING, 1);

    if (port->up && port->gigabits > 0) {
        const char *key = survey_format(survey, "%s/speed", port->directory);
        double best = survey_peak(survey, key, port->gigabits);
        struct symptom slow = finding("net.link.slow", SEVERITY_DEGRADED, port->name,
                                      "%g of %g Gb/s", port->gigabits, best);
        survey_state(survey, key, port->gigabits < best ? slow : NO_FINDING, CONFIRMING_PASSES);
    }

    uint64_t flaps = read_counter(survey, port, &port->downs, FLAP_WINDOW);
    survey_events(survey,
                  finding("net.link.flapping", SEVERITY_DEGRADED, port->name,
                          "the link went down %" PRIu64 " times", flaps),
                  flaps);
    for (const struct counter *counter = port->counters; counter->file; counter++) {
        uint64_t errors = read_counter(survey, port, counter, ERROR_WINDOW);
        survey_events(survey,
                      finding("net.link.errors", SEVERITY_CORRECTED, port->name,
                              "%s grew by %" PRIu64, basename(counter->file), errors),
                      errors);
    }
}

int ethernet_read(struct survey *survey, struct problem *problem)
{
    bool readable = false;
    /* Bridges, bonds and the like have no device. */
    for (char **device = survey_find(survey, NULL, "sys/class/net/*/device"); *device; device++) {
        g_autofree char *directory = g_path_get_dirname(*device);
        const char *state = survey_text(survey, directory, "operstate"),
                   *flags = survey_text(survey, directory, "flags");
        bool infiniband = strcmp(survey_text(survey, directory, "type"), "32") == 0;
        if (!*state || infiniband)
            continue;
        readable = true;
        if (*flags && !(g_ascii_strtoull(flags, NULL, 16) & IFF_UP))
            continue;
        judge_port(
            survey,
            &(struct port){.directory = directory,
                           .name = basename(directory),
                           .state = state,
                           .up = strcmp(state, "up") == 0 || strcmp(state, "unknown") == 0,
                           .gigabits =
                               g_ascii_strtod(survey_text(survey, directory, "speed"), NULL) / 1000,
                           .downs = {"carrier_down_count", 0, FLAPS},
                           .counters = ethernet_counters});
    }
    return readable ? 0 : problem_set(problem, "there is no physical Ethernet port");
}

int infiniband_read(struct survey *survey, struct problem *problem)
{
    bool readable = false;
    for (char **device = survey_find(survey, NULL, "sys/class/infiniband/*"); *device; device++) {
        for (char **port = survey_find(survey, *device, "ports/[0-9]*"); *port; port++) {
            const char *state = survey_text(survey, *port, "state");
            if (!*state)
                continue;
            readable = true;
            judge_port(
                survey,
                &(struct port){
                    .directory = *port,
                    .name = survey_format(survey, "%s/%s", basename(*device), basename(*port)),
                    .state = survey_format(survey, "%s (%s)", state,
                                           survey_text(survey, *port, "phys_state")),
                    .up = strstr(state, "ACTIVE"),
                    .gigabits = g_ascii_strtod(survey_text(survey, *port, "rate"), NULL),
                    .downs = {"counters/link_downed", 255, FLAPS},
                    .counters = infiniband_counters});
        }
    }
    return readable ? 0 : problem_set(problem, "there is no InfiniBand port");
}
