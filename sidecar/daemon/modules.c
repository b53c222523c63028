/* The modules built into ftckptd. Each one's library goes into MODULE_LIBS in its build.am. */
#include "sidecar/job/modules.h"
#include "sidecar/daemon/affinity.h"
#include "sidecar/daemon/power/module.h"
#include "sidecar/daemon/service/service.h"
#include "sidecar/daemon/tree.h"
#include "sidecar/diagnosis/protocol.h"
#include "sidecar/durable/module.h"
#include "sidecar/sensors/module.h"

const struct module_type *const daemon_modules[] = {
    &affinity_module, &diagnosis_module, &ranks_module,   &summary_module,
    &stores_module,   &courier_module,   &durable_module, &sensors_module,
    &power_module,    &guests_module,    &attach_module,  NULL,
};
