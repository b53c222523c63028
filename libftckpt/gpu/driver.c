#include "libftckpt/gpu/driver.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

/* HIP before version 6 numbers its kinds of memory differently. */
static const char *const LIBRARIES[] = {"libcuda.so.1", "libamdhip64.so.7", "libamdhip64.so.6"};

#define DRIVER_SYMBOLS(name, cuda, hip, ...) {offsetof(struct driver, name), #cuda, #hip},

static const struct {
    size_t offset;
    const char *cuda, *hip;
} CALLS[] = {DRIVER_CALLS(DRIVER_SYMBOLS)};

static struct driver driver;

static int is_a_driver(struct dl_phdr_info *object, size_t size, void *unused)
{
    (void)size, (void)unused;
    return strstr(object->dlpi_name, "libcuda.so") || strstr(object->dlpi_name, "libamdhip64");
}

static void bind_calls(void *handle, bool hip)
{
    for (size_t i = 0; i < sizeof CALLS / sizeof *CALLS; i++) {
        const char *name = hip ? CALLS[i].hip : CALLS[i].cuda;
        void *call = dlsym(handle, name);
        memcpy((char *)&driver + CALLS[i].offset, &call, sizeof call);
        if (!call)
            driver.missing_call = name;
    }
    void *take_error = hip ? dlsym(handle, "hipGetLastError") : NULL;
    memcpy(&driver.take_error, &take_error, sizeof take_error);
}

const struct driver *driver_find(void)
{
    /* Even with RTLD_NOLOAD, dlopen searches the file system for a library that is not loaded. */
    if (!driver.library && !dl_iterate_phdr(is_a_driver, NULL))
        return NULL;
    for (size_t i = 0; !driver.library && i < sizeof LIBRARIES / sizeof *LIBRARIES; i++) {
        void *handle = dlopen(LIBRARIES[i], RTLD_LAZY | RTLD_NOLOAD);
        if (handle) {
            bind_calls(handle, i > 0);
            driver.library = LIBRARIES[i];
        }
    }
    return driver.ask_pointer ? &driver : NULL;
}

const struct driver *driver_start(int rank)
{
    for (size_t i = 0; i < sizeof LIBRARIES / sizeof *LIBRARIES; i++)
        if (dlopen(LIBRARIES[i], RTLD_LAZY))
            break;
    int count;
    void *context;
    bool works = driver_find() && !driver.missing_call && driver.init(0) == 0 &&
                 driver.count_devices(&count) == 0 && count > 0 &&
                 driver.retain_context(&context, rank % count) == 0 &&
                 driver.push_context(context) == 0;
    return works ? &driver : NULL;
}

bool driver_error_is_sticky(int error)
{
    enum {
        ECC_UNCORRECTABLE = 214,
        NVLINK_UNCORRECTABLE = 220,
        CONTAINED = 226,
        ILLEGAL_ADDRESS = 700,
        LAUNCH_TIMEOUT = 702,
        ASSERT = 710,
        HARDWARE_STACK_ERROR = 714, /* and the other faults of a kernel, up to */
        LAUNCH_FAILED = 719
    };
    return error == ECC_UNCORRECTABLE || error == NVLINK_UNCORRECTABLE || error == CONTAINED ||
           error == ILLEGAL_ADDRESS || error == LAUNCH_TIMEOUT || error == ASSERT ||
           (error >= HARDWARE_STACK_ERROR && error <= LAUNCH_FAILED);
}
