#include "sidecar/supervisor/sensors.h"

#include "diag/catalogue.h"
#include "sidecar/modules/sensors/module.h"
#include "sidecar/modules/sensors/sensor.h"
#include "sidecar/util/diag_files.h"

#define SHORTEST_INTERVAL 0.01

int job_sensors_check(const struct settings *settings, struct problem *problem)
{
    if (sensor_is_chosen(settings->sensors, KERNEL_SENSOR, problem) < 0)
        return problem_set(problem, "--sensors: %s", problem->text);
    if (settings->sensor_interval < SHORTEST_INTERVAL)
        return problem_set(problem, "--sensor-interval must be at least 10ms");
    if (!settings->signatures)
        return 0;
    struct catalogue *catalogue = catalogue_load(settings->signatures, problem);
    int result = catalogue ? 0 : -1;
    catalogue_free(catalogue);
    return result;
}

void job_sensors_configure(const struct settings *settings, json_t *modules)
{
    json_object_set_new(modules, sensors_module.name, sensors_config_for(settings));
}
