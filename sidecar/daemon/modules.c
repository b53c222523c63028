/* The modules built into ftckptd. Each one's library goes into MODULE_LIBS in its build.am. */
#include "sidecar/daemon/affinity.h"
#include "sidecar/daemon/tree.h"

const struct module_type *const daemon_modules[] = {
    &affinity_module,
    NULL,
};
