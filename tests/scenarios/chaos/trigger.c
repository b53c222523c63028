/*
 * What a crash point does. A test makes the file hold-POINT-WHO in CRASH_POINT_DIR, where WHO is a
 * rank or the name of a program. That process renames it to held-POINT-WHO when it gets there, and
 * stands still until it is killed or the file is removed.
 */
#include "common/clock.h"
#include "common/crash.h"
#include "common/status.h"

#include <errno.h>
#include <fcntl.h>
#include <glib.h>
#include <stdio.h>
#include <unistd.h>

static char *who_am_i(void)
{
    const char *path = getenv(STATUS_ENV_PAGE);
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC) : -1;
    if (fd < 0)
        return g_strdup(program_invocation_short_name);
    struct status_page page;
    bool known = read(fd, &page, sizeof page) == sizeof page && page.phase != PHASE_LAUNCHED;
    close(fd);
    return g_strdup_printf("%d", known ? page.rank : STATUS_SPARE);
}

/* The exchange serves several stages: after "rebuild.blanked" comes "rebuild.exchange.posted". */
static char *qualify(const char *name)
{
    static const char *_Atomic last = "";
    if (g_str_has_prefix(name, "exchange."))
        return g_strdup_printf("%.*s.%s", (int)strcspn(last, "."), last, name);
    last = name;
    return g_strdup(name);
}

void crash_point(const char *tagged_name)
{
    const char *directory = getenv("CRASH_POINT_DIR");
    int saved_errno = errno;
    g_autofree char *point = qualify(tagged_name + strlen(CRASH_TAG)), *who = who_am_i();
    g_autofree char *hold = g_strdup_printf("%s/hold-%s-%s", directory, point, who);
    g_autofree char *held = g_strdup_printf("%s/held-%s-%s", directory, point, who);
    if (rename(hold, held) == 0)
        while (access(held, F_OK) == 0)
            clock_sleep(0.002);
    errno = saved_errno;
}
