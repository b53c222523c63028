/* A site's module, loaded from a shared object. */
#ifndef SIDECAR_OVERLAY_PLUGIN_H
#define SIDECAR_OVERLAY_PLUGIN_H

#include "sidecar/daemon/module.h"

struct plugin {
    const struct module_type *type;
    json_t *source;
    void *library;
    int copy;
};

/* `source` is a member of a policy's "modules": {"path": FILE, ...}. */
struct plugin *plugin_open(const char *name, const json_t *source, struct problem *problem);
void plugin_close(struct plugin *plugin);

#endif
