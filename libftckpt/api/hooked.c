#include "libftckpt/api/hooked.h"

#include <stdlib.h>
#include <string.h>

int hooked_protect(const char *call, const char *name, const struct region_hooks *hooks,
                   const struct hooked *context, size_t size)
{
    size_t name_size = name ? strlen(name) + 1 : 1;
    struct hooked *copy = malloc(size + name_size);
    if (!copy)
        return call_refuse_region(name, fail_memory(&session.problem));
    memcpy(copy, context, size);
    copy->name = memcpy((char *)copy + size, name ? name : "", name_size);
    int code = call_protect(call, (struct region){.name = name, .hooks = hooks, .context = copy});
    if (code)
        free(copy);
    return code;
}

int hooked_refuse(const char *call, const char *name, const char *why)
{
    if (!session.active)
        return call_admit(call);
    return call_refuse_region(name, fail(&session.problem, FTCKPT_ERR_ARGUMENT, "%s: \"%.200s\" %s",
                                         call, name ? name : "", why));
}
