/*
 * A GPU's driver for machines that have none, with CUDA's names or HIP's. As on a real device, the
 * host cannot read its addresses, and work is done only when somebody waits for it. It writes a
 * line to the file gpu-log for each copy to the host and each copy on the device.
 */
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

#ifdef STAND_IN_FOR_HIP
#define CALL(cuda, hip, ...)                                                                       \
    int hip(__VA_ARGS__);                                                                          \
    int hip(__VA_ARGS__)
#else
#define CALL(cuda, hip, ...)                                                                       \
    int cuda(__VA_ARGS__);                                                                         \
    int cuda(__VA_ARGS__)
#endif

enum {
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    INVALID_CONTEXT = 201,
    ALREADY_PINNED = 712,
    LAUNCH_FAILED = 719,
    MOST = 256
};

static const size_t CAPACITY = (size_t)4 << 30;

static struct block {
    uint8_t *address, *contents;
    size_t bytes;
    bool managed;
} blocks[MOST], pins[MOST];

static struct work {
    void *stream, *target;
    const void *source; /* NULL for a kernel, which stores `value` after `nanoseconds` */
    size_t bytes;
    uint64_t value, nanoseconds;
} queue[MOST];

static int queued, sticky_error;
static size_t used;
static _Thread_local int contexts;

static int status(void)
{
    return contexts > 0 ? sticky_error : INVALID_CONTEXT;
}

static struct block *find(struct block *table, const void *address, size_t bytes)
{
    for (struct block *block = table; block < table + MOST; block++) {
        size_t offset = (uintptr_t)address - (uintptr_t)block->address;
        if (offset < block->bytes && bytes <= block->bytes - offset)
            return block;
    }
    return NULL;
}

static struct block *unused_in(struct block *table)
{
    while (table->bytes > 0)
        table++;
    return table;
}

static uint8_t *contents_at(const void *address, size_t bytes)
{
    const struct block *block = find(blocks, address, bytes);
    return block ? block->contents + ((const uint8_t *)address - block->address) : NULL;
}

static void note(const char *what)
{
    FILE *log = fopen("gpu-log", "ae");
    if (log) {
        fprintf(log, "%s\n", what);
        fclose(log);
    }
}

static int finish(bool all, const void *stream)
{
    int kept = 0;
    for (int i = 0; i < queued; i++) {
        struct work work = queue[i];
        if (!all && work.stream != stream) {
            queue[kept++] = work;
        } else if (work.source) {
            memcpy(work.target, work.source, work.bytes);
        } else if (work.target) {
            nanosleep(&(struct timespec){(time_t)(work.nanoseconds / 1000000000),
                                         (long)(work.nanoseconds % 1000000000)},
                      NULL);
            memcpy(work.target, &work.value, sizeof work.value);
        } else {
            sticky_error = LAUNCH_FAILED;
        }
    }
    queued = kept;
    return status();
}

static int enqueue(struct work work)
{
    if (queued == MOST)
        finish(true, NULL);
    if (!status())
        queue[queued++] = work;
    return status();
}

static int copy(void *target, const void *source, size_t bytes, void *stream)
{
    return target && source ? enqueue((struct work){stream, target, source, .bytes = bytes})
                            : INVALID_VALUE;
}

static int allocate(void **address, size_t bytes, bool managed)
{
    if (status() || bytes > CAPACITY - used)
        return status() ? status() : OUT_OF_MEMORY;
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;
    uint8_t *contents = mmap(NULL, bytes, PROT_READ | PROT_WRITE, flags, -1, 0);
    *address = managed ? contents : mmap(NULL, bytes, PROT_NONE, flags, -1, 0);
    *unused_in(blocks) = (struct block){*address, contents, bytes, managed};
    used += bytes;
    return 0;
}

CALL(cuInit, hipInit, unsigned flags)
{
    return flags ? INVALID_VALUE : 0;
}

CALL(cuDeviceGetCount, hipGetDeviceCount, int *count)
{
    *count = 1;
    return 0;
}

CALL(cuGetErrorString, hipDrvGetErrorString, int error, const char **text)
{
    *text = error == LAUNCH_FAILED ? "unspecified launch failure" : "invalid argument";
    return 0;
}

/* Like memory from a pool, only what is managed has a context. */
CALL(cuPointerGetAttribute, hipPointerGetAttribute, void *answer, int question, const void *pointer)
{
    const struct block *block = find(blocks, pointer, 1);
    if (!block)
        return INVALID_VALUE;
    if (question == 1)
        *(void **)answer = block->managed ? blocks : NULL;
    else if (question == 2)
        *(int *)answer = block->managed ? 3 : 2;
    else
        *(int *)answer = question == 8 && block->managed;
    return 0;
}

CALL(cuDevicePrimaryCtxRetain, hipDevicePrimaryCtxRetain, void **context, int device)
{
    *context = blocks;
    return device ? INVALID_VALUE : 0;
}

CALL(cuCtxPushCurrent_v2, hipCtxPushCurrent, void *context)
{
    contexts += context == blocks;
    return context == blocks ? 0 : INVALID_CONTEXT;
}

CALL(cuCtxPopCurrent_v2, hipCtxPopCurrent, void **context)
{
    *context = blocks;
    return contexts-- > 0 ? 0 : INVALID_CONTEXT;
}

CALL(cuThreadExchangeStreamCaptureMode, hipThreadExchangeStreamCaptureMode, int *mode)
{
    static _Thread_local int current;
    int before = current;
    current = *mode;
    *mode = before;
    return 0;
}

CALL(cuCtxSynchronize, hipDeviceSynchronize, void)
{
    return finish(true, NULL);
}

CALL(cuStreamCreate, hipStreamCreateWithFlags, void **stream, unsigned flags)
{
    *stream = malloc(1 + flags);
    return status();
}

CALL(cuStreamDestroy_v2, hipStreamDestroy, void *stream)
{
    free(stream);
    return status();
}

CALL(cuStreamSynchronize, hipStreamSynchronize, void *stream)
{
    return finish(false, stream);
}

CALL(cuMemcpyDtoHAsync_v2, hipMemcpyDtoHAsync, void *host, const void *device, size_t bytes,
     void *stream)
{
    note(find(pins, host, bytes) ? "to pinned memory" : "to pageable memory");
    return copy(host, contents_at(device, bytes), bytes, stream);
}

CALL(cuMemcpyHtoDAsync_v2, hipMemcpyHtoDAsync, void *device, const void *host, size_t bytes,
     void *stream)
{
    return copy(contents_at(device, bytes), host, bytes, stream);
}

CALL(cuMemcpyDtoDAsync_v2, hipMemcpyDtoDAsync, void *target, const void *source, size_t bytes,
     void *stream)
{
    note("on the device");
    return copy(contents_at(target, bytes), contents_at(source, bytes), bytes, stream);
}

CALL(cuMemGetInfo_v2, hipMemGetInfo, size_t *free_bytes, size_t *total_bytes)
{
    *free_bytes = CAPACITY - used;
    *total_bytes = CAPACITY;
    return status();
}

CALL(cuMemAlloc_v2, hipMalloc, void **device, size_t bytes)
{
    return allocate(device, bytes, false);
}

CALL(cuMemAllocManaged, hipMallocManaged, void **device, size_t bytes, unsigned flags)
{
    return flags ? allocate(device, bytes, true) : INVALID_VALUE;
}

CALL(cuMemFree_v2, hipFree, void *device)
{
    struct block *block = find(blocks, device, 1);
    if (!block)
        return INVALID_VALUE;
    finish(true, NULL);
    munmap(block->contents, block->bytes);
    if (!block->managed)
        munmap(block->address, block->bytes);
    used -= block->bytes;
    *block = (struct block){0};
    return status();
}

CALL(cuMemHostRegister_v2, hipHostRegister, void *host, size_t bytes, unsigned flags)
{
    (void)flags;
    if (find(pins, host, 1))
        return ALREADY_PINNED;
    *unused_in(pins) = (struct block){.address = host, .bytes = bytes};
    return status();
}

CALL(cuMemHostUnregister, hipHostUnregister, void *host)
{
    struct block *pin = find(pins, host, 1);
    if (!pin || pin->address != host)
        return INVALID_VALUE;
    *pin = (struct block){0};
    return status();
}

/* The one kernel of on_gpu.c. A store to NULL is its fault. */
int stand_in_launch(void *address, uint64_t value, uint64_t nanoseconds);
int stand_in_launch(void *address, uint64_t value, uint64_t nanoseconds)
{
    return enqueue((struct work){&queued, contents_at(address, sizeof value), .value = value,
                                 .nanoseconds = nanoseconds});
}
