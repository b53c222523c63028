/*
 * Regions in a GPU's memory. A call that meets a sticky error does not return: nothing on that
 * device can be trusted or used again, so the rank dies and is recovered like any other.
 */
#ifndef LIBFTCKPT_GPU_DEVICE_H
#define LIBFTCKPT_GPU_DEVICE_H

#include "libftckpt/base/error.h"
#include "libftckpt/gpu/driver.h"

/* The context of device or managed memory; NULL for the host's, or if `driver` is NULL. */
void *device_context_of(const struct driver *driver, const void *pointer);

/* Makes a context current on this thread, until device_leave with what it returned. */
struct device_visit {
    const struct driver *driver;
    bool entered;
    int capture_mode;
};

int device_enter(struct device_visit *visit, void *context, struct problem *problem);
void device_leave(struct device_visit *visit);

/* Takes the result of a driver's call in a visit. */
int device_check(const struct device_visit *visit, int error, struct problem *problem);

/* memcpy to the memory of the host or of a device, whose kernels it first waits for. */
int device_restore(void *target, const void *stored, size_t bytes, struct problem *problem);

#endif
