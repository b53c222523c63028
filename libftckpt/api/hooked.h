#ifndef LIBFTCKPT_API_HOOKED_H
#define LIBFTCKPT_API_HOOKED_H

#include "libftckpt/api/calls.h"

/* The first member of a hooked region's context. */
struct hooked {
    const char *name;
};

/*
 * Protects a region whose context is a copy of the `size` bytes at `context`, in one block that the
 * release hook frees. Reports its own error.
 */
int hooked_protect(const char *call, const char *name, const struct region_hooks *hooks,
                   const struct hooked *context, size_t size);

/* Reports a wrong argument for region `name`, which keeps checkpoints from passing over it. */
int hooked_refuse(const char *call, const char *name, const char *why);

#endif
