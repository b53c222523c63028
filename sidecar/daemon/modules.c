/* The modules built into ftckptd. Each one's library goes into MODULE_LIBS in its build.am. */
#include "sidecar/daemon/affinity.h"
#include "sidecar/daemon/tree.h"
#include "sidecar/job/modules.h"

const struct module_type *const daemon_modules[] = {
    &affinity_module,
    &ranks_module,
    &summary_module,
    &stores_module,
    &courier_module,
    NULL,
};
