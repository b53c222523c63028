#include "libftckpt/gpu/device.h"

#include "libftckpt/base/sidecar.h"

#include <signal.h>
#include <string.h>

static const size_t RESTORE_CHUNK = 64 << 20;

static const char *describe(const struct driver *driver, int error)
{
    const char *text = NULL;
    if (driver->describe_error)
        driver->describe_error(error, &text);
    return text ? text : "unknown";
}

static void die(const struct driver *driver, int error)
{
    struct problem why;
    problem_describe(&why, "this rank ends, since its GPU has failed with error %d: %s", error,
                     describe(driver, error));
    sidecar_print(why.text);
    raise(SIGKILL);
}

static bool ask(const struct driver *driver, void *answer, int question, const void *pointer)
{
    int error = driver->ask_pointer(answer, question, pointer);
    if (driver_error_is_sticky(error))
        die(driver, error);
    if (error && driver->take_error)
        driver->take_error();
    return !error;
}

void *device_context_of(const struct driver *driver, const void *pointer)
{
    unsigned type = 0, managed = 0;
    if (!driver || !pointer || !ask(driver, &type, DRIVER_POINTER_MEMORY_TYPE, pointer) ||
        (type != DRIVER_MEMORY_ON_DEVICE &&
         !(ask(driver, &managed, DRIVER_POINTER_IS_MANAGED, pointer) && managed)))
        return NULL;
    void *context = NULL;
    int device = 0;
    /* Memory from a pool, or mapped by hand, belongs to a device and to no context. */
    if (!ask(driver, &context, DRIVER_POINTER_CONTEXT, pointer) || !context) {
        ask(driver, &device, DRIVER_POINTER_DEVICE, pointer);
        if (driver->retain_context)
            driver->retain_context(&context, device);
    }
    return context;
}

int device_check(const struct device_visit *visit, int error, struct problem *problem)
{
    const struct driver *driver = visit->driver;
    if (!error)
        return FTCKPT_OK;
    if (driver_error_is_sticky(error) || (visit->entered && driver->await_context() == error))
        die(driver, error);
    if (driver->take_error)
        driver->take_error();
    return fail(problem, FTCKPT_ERR_REGION, "a region on a GPU cannot be copied: %s (error %d)",
                describe(driver, error), error);
}

int device_enter(struct device_visit *visit, void *context, struct problem *problem)
{
    const struct driver *driver = driver_find();
    *visit = (struct device_visit){driver, false, DRIVER_CAPTURE_RELAXED};
    if (driver->missing_call)
        return fail(problem, FTCKPT_ERR_REGION, "%s is too old for regions on a GPU: it lacks %s",
                    driver->library, driver->missing_call);
    int code = device_check(visit, driver->push_context(context), problem);
    visit->entered = !code;
    /* Or our calls would break a graph that the application is capturing meanwhile. */
    if (visit->entered)
        driver->swap_capture_mode(&visit->capture_mode);
    return code;
}

void device_leave(struct device_visit *visit)
{
    void *context;
    if (!visit->entered)
        return;
    visit->driver->swap_capture_mode(&visit->capture_mode);
    visit->driver->pop_context(&context);
    visit->entered = false;
}

int device_restore(void *target, const void *stored, size_t bytes, struct problem *problem)
{
    void *context = device_context_of(driver_find(), target);
    if (!context) {
        memcpy(target, stored, bytes);
        return FTCKPT_OK;
    }
    struct device_visit visit;
    int code = device_enter(&visit, context, problem);
    code = code ? code : device_check(&visit, visit.driver->await_context(), problem);
    for (size_t at = 0; !code && at < bytes; at += RESTORE_CHUNK) {
        size_t chunk = bytes - at < RESTORE_CHUNK ? bytes - at : RESTORE_CHUNK;
        int error =
            visit.driver->copy_in((char *)target + at, (const char *)stored + at, chunk, NULL);
        code = device_check(&visit, error ? error : visit.driver->await_stream(NULL), problem);
        sidecar_beat();
    }
    device_leave(&visit);
    return code;
}
