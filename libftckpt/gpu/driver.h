/* The few calls that we need of a GPU's driver, found at run time. CUDA and HIP have them alike. */
#ifndef LIBFTCKPT_GPU_DRIVER_H
#define LIBFTCKPT_GPU_DRIVER_H

#include <stdbool.h>
#include <stddef.h>

/* The values are the same in both. */
enum {
    DRIVER_POINTER_CONTEXT = 1,
    DRIVER_POINTER_MEMORY_TYPE = 2,
    DRIVER_POINTER_IS_MANAGED = 8,
    DRIVER_POINTER_DEVICE = 9,
    DRIVER_MEMORY_ON_DEVICE = 2,
    DRIVER_STREAM_NON_BLOCKING = 1,
    DRIVER_PIN_FOR_ALL_CONTEXTS = 1,
    DRIVER_CAPTURE_RELAXED = 2
};

/* ROW(our name, CUDA's, HIP's, parameters). Each returns 0 or the driver's error. */
#define DRIVER_CALLS(ROW)                                                                          \
    ROW(init, cuInit, hipInit, unsigned flags)                                                     \
    ROW(count_devices, cuDeviceGetCount, hipGetDeviceCount, int *count)                            \
    ROW(describe_error, cuGetErrorString, hipDrvGetErrorString, int error, const char **text)      \
    ROW(ask_pointer, cuPointerGetAttribute, hipPointerGetAttribute, void *answer, int question,    \
        const void *pointer)                                                                       \
    ROW(retain_context, cuDevicePrimaryCtxRetain, hipDevicePrimaryCtxRetain, void **context,       \
        int device)                                                                                \
    ROW(push_context, cuCtxPushCurrent_v2, hipCtxPushCurrent, void *context)                       \
    ROW(pop_context, cuCtxPopCurrent_v2, hipCtxPopCurrent, void **context)                         \
    ROW(swap_capture_mode, cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode,  \
        int *mode)                                                                                 \
    ROW(await_context, cuCtxSynchronize, hipDeviceSynchronize, void)                               \
    ROW(create_stream, cuStreamCreate, hipStreamCreateWithFlags, void **stream, unsigned flags)    \
    ROW(destroy_stream, cuStreamDestroy_v2, hipStreamDestroy, void *stream)                        \
    ROW(await_stream, cuStreamSynchronize, hipStreamSynchronize, void *stream)                     \
    ROW(copy_out, cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *host, const void *device,        \
        size_t bytes, void *stream)                                                                \
    ROW(copy_in, cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, void *device, const void *host,         \
        size_t bytes, void *stream)                                                                \
    ROW(copy_within, cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, void *target, const void *source,   \
        size_t bytes, void *stream)                                                                \
    ROW(ask_room, cuMemGetInfo_v2, hipMemGetInfo, size_t *free_bytes, size_t *total_bytes)         \
    ROW(allocate, cuMemAlloc_v2, hipMalloc, void **device, size_t bytes)                           \
    ROW(release, cuMemFree_v2, hipFree, void *device)                                              \
    ROW(pin, cuMemHostRegister_v2, hipHostRegister, void *host, size_t bytes, unsigned flags)      \
    ROW(unpin, cuMemHostUnregister, hipHostUnregister, void *host)

#define DRIVER_MEMBER(name, cuda, hip, ...) int (*name)(__VA_ARGS__);

struct driver {
    const char *library;
    const char *missing_call; /* if not NULL, only ask_pointer may be there */
    int (*take_error)(void);  /* HIP keeps a call's error for the application to find */
    DRIVER_CALLS(DRIVER_MEMBER)
};

/* The driver that the process has loaded, or NULL. It never loads one. */
const struct driver *driver_find(void);

/* For programs: loads a driver, and makes the context of a device current. NULL if none works. */
const struct driver *driver_start(int rank);

/* Whether the error has ruined the context for good. */
bool driver_error_is_sticky(int error);

#endif
