#include "tests/scenarios/chaos/census.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

void census_begin(void)
{
    prctl(PR_SET_CHILD_SUBREAPER, 1);
}

char *census_read(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", pid, name);
    char *text;
    size_t length;
    if (!g_file_get_contents(path, &text, &length, NULL))
        return g_strdup("");
    for (size_t i = 0; i < length; i++)
        if (text[i] == '\0')
            text[i] = '\n';
    return text;
}

bool census_refresh(struct resident *resident)
{
    g_autofree char *environment = census_read(resident->pid, "environ");
    const char *value = strstr(environment, STATUS_ENV_PAGE "=");
    if (!value)
        return false;
    value += strlen(STATUS_ENV_PAGE "=");
    g_autofree char *path =
        g_strdup_printf("/proc/%d/root%.*s", resident->pid, (int)strcspn(value, "\n"), value);
    struct status_page page;
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0)
        return false;
    ssize_t bytes = pread(fd, &page, sizeof page, 0);
    close(fd);
    if (bytes != (ssize_t)sizeof page)
        return false;
    resident->phase = page.phase;
    resident->rank = page.phase == PHASE_LAUNCHED ? NO_RANK : page.rank;
    resident->step = page.step;
    resident->committed_step = page.committed_step;
    return true;
}

/* A killed process that has yet to be scheduled still looks alive. */
static bool is_doomed(pid_t pid)
{
    g_autofree char *status = census_read(pid, "status");
    const char *pending = strstr(status, "ShdPnd:");
    return !pending || g_ascii_strtoull(pending + strlen("ShdPnd:"), NULL, 16) >> (SIGKILL - 1) & 1;
}

/* False for the dead. Orphans of a launch become this process's to bury. */
static bool read_resident(struct resident *resident)
{
    g_autofree char *stat = census_read(resident->pid, "stat");
    char state;
    if (sscanf(stat,
               "%*d (%15[^)]) %c %d %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s %*s "
               "%*s %*s %llu",
               resident->name, &state, &resident->parent, &resident->started) != 4)
        return false;
    if (state == 'Z' && resident->parent == getpid() &&
        (g_str_equal(resident->name, "workload") || g_str_has_prefix(resident->name, "ftckpt")))
        waitpid(resident->pid, NULL, WNOHANG);
    return state != 'Z' && state != 'X';
}

static GArray *list_all(void)
{
    GArray *all = g_array_new(false, false, sizeof(struct resident));
    g_autoptr(GDir) directory = g_dir_open("/proc", 0, NULL);
    for (const char *name; (name = g_dir_read_name(directory));) {
        struct resident resident = {.pid = atoi(name), .rank = NO_RANK};
        if (resident.pid > 0 && read_resident(&resident))
            g_array_append_val(all, resident);
    }
    return all;
}

static GHashTable *find_family(const GArray *all)
{
    GHashTable *family = g_hash_table_new(NULL, NULL);
    g_hash_table_add(family, GINT_TO_POINTER(getpid()));
    for (guint known = 0; known < g_hash_table_size(family);) {
        known = g_hash_table_size(family);
        census_each (resident, all)
            if (g_hash_table_contains(family, GINT_TO_POINTER(resident->parent)))
                g_hash_table_add(family, GINT_TO_POINTER(resident->pid));
    }
    return family;
}

GArray *census_take(void)
{
    g_autoptr(GArray) all = list_all();
    g_autoptr(GHashTable) family = find_family(all);
    GArray *census = g_array_new(false, false, sizeof(struct resident));
    census_each (resident, all) {
        if (!g_hash_table_contains(family, GINT_TO_POINTER(resident->parent)) ||
            is_doomed(resident->pid))
            continue;
        if (g_str_equal(resident->name, "workload"))
            census_refresh(resident);
        g_array_append_val(census, *resident);
    }
    return census;
}

struct resident census_find_rank(int rank)
{
    g_autoptr(GArray) census = census_take();
    struct resident youngest = {0};
    census_each (resident, census)
        if (resident->rank == rank && resident->started >= youngest.started)
            youngest = *resident;
    return youngest;
}

struct resident census_find_name(const char *name)
{
    g_autoptr(GArray) census = census_take();
    census_each (resident, census)
        if (g_str_equal(resident->name, name))
            return *resident;
    return (struct resident){0};
}

pid_t census_sidecar_of(struct resident rank)
{
    struct resident parent = {.pid = rank.parent};
    return read_resident(&parent) && g_str_equal(parent.name, "sh") ? parent.parent : rank.parent;
}

int census_count_spares(void)
{
    g_autoptr(GArray) census = census_take();
    int count = 0;
    census_each (resident, census)
        count += resident->rank == STATUS_SPARE;
    return count;
}
