#include "sidecar/modules/sensors/sensor.h"

const struct sensor sensor_table[] = {
    {"edac", edac_read, 1, NULL, NULL},
    {"pcie", pcie_read, 4, NULL, NULL},
    {"hwmon", hwmon_read, 2, NULL, NULL},
    {"throttle", throttle_read, 4, NULL, NULL},
    {"ethernet", ethernet_read, 1, NULL, NULL},
    {"infiniband", infiniband_read, 1, NULL, NULL},
    {"smart", smart_read, 120, smart_judge, "\\A\\s*\\{"},
    {"ipmi", ipmi_read, 24, ipmi_judge, "^([^|\\n]*\\|){9}"},
    {"sel", sel_read, 24, sel_judge, "^([^|\\n]*\\|){5}|SEL has no entries"},
    {0},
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
