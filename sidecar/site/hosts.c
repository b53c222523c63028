#include "sidecar/site/hosts.h"

#include "common/hostlist.h"
#include "common/settings.h"
#include "diag/text.h"
#include "sidecar/util/text_file.h"

#define NAME_LETTERS G_CSET_a_2_z G_CSET_A_2_Z G_CSET_DIGITS "._-@"

struct reading {
    struct hosts *hosts;
    int slots; /* for a name without a count */
    size_t named;
};

static void free_host(void *data)
{
    struct host *host = data;
    g_free(host->name);
    g_free(host->enclave);
    g_free(host->domain);
    g_free(host);
}

/* Host names do not depend on letter case. */
static guint hash_name(const void *name)
{
    g_autofree char *lower = g_ascii_strdown(name, -1);
    return g_str_hash(lower);
}

static gboolean same_name(const void *a, const void *b)
{
    return g_ascii_strcasecmp(a, b) == 0;
}

void hosts_init(struct hosts *hosts)
{
    hosts->all = g_ptr_array_new_with_free_func(free_host);
    hosts->by_name = g_hash_table_new(hash_name, same_name);
}

void hosts_clear(struct hosts *hosts)
{
    g_hash_table_unref(hosts->by_name);
    g_ptr_array_unref(hosts->all);
}

struct host *hosts_find(const struct hosts *hosts, const char *name)
{
    return name ? g_hash_table_lookup(hosts->by_name, name) : NULL;
}

int hosts_add(struct hosts *hosts, const char *name, int slots, struct problem *problem)
{
    if (!*name || *name == '-' || *name == '.' || name[strspn(name, NAME_LETTERS)])
        return problem_set(problem, "\"%s\" is not a host name", name);
    if (same_name(name, "localhost") || g_str_equal(name, "127.0.0.1"))
        name = g_get_host_name();
    struct host *host = hosts_find(hosts, name);
    if (host) {
        host->slots = MIN(MAX(host->slots, 1) + MAX(slots, 1), RANKS_MAX);
        return 0;
    }
    host = g_new0(struct host, 1);
    *host = (struct host){.name = g_strdup(name), .index = hosts_count(hosts), .slots = slots};
    g_ptr_array_add(hosts->all, host);
    g_hash_table_insert(hosts->by_name, host->name, host);
    return 0;
}

static int read_slots(const char *text, int *slots, struct problem *problem)
{
    gint64 number = 0;
    if (!g_str_equal(text, "*") && !g_ascii_string_to_signed(text, 10, 1, RANKS_MAX, &number, NULL))
        return problem_set(problem, "\"%s\" is not a number of slots", text);
    *slots = (int)number;
    return 0;
}

static int add_entry(const char *entry, void *context, struct problem *problem)
{
    struct reading *reading = context;
    if (hostlist_tally(&reading->named, problem) < 0)
        return -1;
    g_auto(GStrv) parts = g_strsplit(entry, ":", 2);
    int slots = reading->slots;
    if (parts[1] && read_slots(parts[1], &slots, problem) < 0)
        return -1;
    return hosts_add(reading->hosts, parts[0], slots, problem);
}

int hosts_read_list(struct hosts *hosts, const char *list, struct problem *problem)
{
    if (hostlist_each(list, add_entry, &(struct reading){.hosts = hosts, .slots = 1}, problem) < 0)
        return problem_set(problem, "--host: %s", problem->text);
    return hosts_count(hosts) ? 0 : problem_set(problem, "--host names no host");
}

static int read_line(char *line, int number, void *context, struct problem *problem)
{
    static const char *const keys[] = {"slots", "cpu", "count", "max_slots", "max-slots"};
    const int first_limit = 3;
    (void)number;
    g_auto(GStrv) fields = g_regex_split_simple("\\s*=\\s*|\\s+", line, G_REGEX_RAW, 0);
    struct reading *reading = context;
    reading->slots = 0;
    for (char **field = fields + 1; *field; field += 2) {
        int key = text_choice(field[0], keys, G_N_ELEMENTS(keys)), slots;
        if (key < 0 || !field[1])
            return problem_set(problem, "\"%s\" is not slots=N", field[0]);
        if (read_slots(field[1], &slots, problem) < 0)
            return -1;
        if (key < first_limit || !reading->slots)
            reading->slots = slots;
    }
    return hostlist_each(fields[0], add_entry, reading, problem);
}

int hosts_read_file(struct hosts *hosts, const char *path, struct problem *problem)
{
    if (text_each_line(path, read_line, &(struct reading){.hosts = hosts}, problem) < 0)
        return -1;
    return hosts_count(hosts) ? 0 : problem_set(problem, "%s names no host", path);
}

char **hosts_list_names(const struct hosts *hosts)
{
    char **names = g_new0(char *, hosts->all->len + 1);
    for (int i = 0; i < hosts_count(hosts); i++)
        names[i] = hosts_at(hosts, i)->name;
    return names;
}

bool hosts_are_local(const struct hosts *hosts)
{
    const char *name = hosts_at(hosts, 0)->name;
    return hosts_count(hosts) == 1 && (same_name(name, g_get_host_name()) ||
                                       g_strcmp0(name, g_getenv("SLURMD_NODENAME")) == 0);
}

char *hosts_fold(const GPtrArray *some)
{
    g_autofree const char **names = g_new(const char *, some->len + 1);
    for (unsigned i = 0; i < some->len; i++)
        names[i] = ((const struct host *)g_ptr_array_index(some, i))->name;
    return hostlist_fold(names, some->len);
}
