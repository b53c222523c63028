/* At the root: tells of the nodes and enclaves, and changes policies. */
#ifndef SIDECAR_OVERLAY_ROOT_ADMIN_H
#define SIDECAR_OVERLAY_ROOT_ADMIN_H

#include "sidecar/overlay/root/plan.h"

/* The module's argument, which it copies. */
struct admin_setup {
    struct plan *plan;
    struct event *replan; /* a timer that sends out the changed assignments */
};

extern const struct module_type admin_module;

#endif
