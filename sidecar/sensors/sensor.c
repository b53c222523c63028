#include "sidecar/sensors/sensor.h"

const struct sensor sensor_table[] = {
    {"edac", edac_read, 1, false},         {"pcie", pcie_read, 4, false},
    {"hwmon", hwmon_read, 2, false},       {"throttle", throttle_read, 4, false},
    {"ethernet", ethernet_read, 1, false}, {"infiniband", infiniband_read, 1, false},
    {"smart", smart_read, 120, true},      {"ipmi", ipmi_read, 24, true},
    {"sel", sel_read, 24, true},           {0},
};

int sensor_is_chosen(const char *choice, const char *name, struct problem *problem)
{
    g_autoptr(GPtrArray) known = g_ptr_array_new();
    g_ptr_array_add(known, "all");
    g_ptr_array_add(known, "none");
    g_ptr_array_add(known, KERNEL_SENSOR);
    for (const struct sensor *sensor = sensor_table; sensor->name; sensor++)
        g_ptr_array_add(known, (char *)sensor->name);
    g_ptr_array_add(known, NULL);

    g_autofree char *lower = g_ascii_strdown(choice ? choice : "all", -1);
    g_auto(GStrv) words = g_strsplit_set(lower, ", ", -1);
    for (char **word = words; *word; word++) {
        if (**word && !g_strv_contains((const char **)known->pdata, *word)) {
            g_autofree char *names = g_strjoinv(", ", (char **)known->pdata);
            return problem_set(problem, "\"%.40s\" is not one of %s", *word, names);
        }
    }
    return g_strv_contains((const char **)words, "all") ||
           g_strv_contains((const char **)words, name);
}
