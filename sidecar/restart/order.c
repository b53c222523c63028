#include "sidecar/restart/order.h"

#include "sidecar/restart/names.h"
#include "sidecar/restart/parts.h"
#include "sidecar/util/json.h"

/* Shares of the pause. */
#define NEGLIGIBLE 0.01
#define DECAY 0.9 /* at each set */

enum {
    WRITES_PER_MISCOUNT = 3,
    MOST_EARLY_FILES = 1 << 16,
};

struct written_name {
    int writes;
    bool was_single, was_double; /* in a burst */
    guint place;                 /* in which it was first written */
    const struct written_name *next;
    const struct written_name *group; /* the first of those with which it was first written */
};

static void forget_early_writes(struct order *order)
{
    g_clear_pointer(&order->early, g_array_unref);
    g_clear_pointer(&order->early_ends, g_array_unref);
}

void order_clear(struct order *order)
{
    g_clear_pointer(&order->names, g_hash_table_unref);
    forget_early_writes(order);
    g_free(order->last_path);
    *order = (struct order){0};
}

static struct written_name *name_of(struct order *order, const struct restart_file *file)
{
    g_autofree char *pattern = file_pattern(file);
    struct written_name *name = g_hash_table_lookup(order->names, pattern);
    if (name)
        return name;
    name = g_new(struct written_name, 1);
    *name = (struct written_name){.place = g_hash_table_size(order->names)};
    g_hash_table_insert(order->names, g_steal_pointer(&pattern), name);
    return name;
}

void order_begin(struct order *order, const struct set *resumed)
{
    order_clear(order);
    order->names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, g_free);
    if (!resumed) {
        order->early = listing_new();
        order->early_ends = g_array_new(FALSE, FALSE, sizeof(guint));
    }
    for (guint i = 0; resumed && resumed->is_ordered && i < resumed->files->len; i++) {
        const struct restart_file *file = file_at(resumed->files, i);
        if (file->role && file->match && file->mtime >= resumed->began)
            name_of(order, file)->writes = 1;
    }
}

static void note_run(struct order *order, struct written_name *name, bool is_far)
{
    struct written_name *last = order->last;
    bool goes_on = name == last && !is_far;
    if (last) {
        last->was_single |= !goes_on && order->run == 1;
        last->was_double |= goes_on;
        order->doubles |= last->was_single && last->was_double;
    }
    order->run = goes_on ? order->run + 1 : 1;
}

static void note_writes(struct order *order, const GPtrArray *changed)
{
    const struct restart_file *first = changed->pdata[0],
                              *latest = changed->pdata[changed->len - 1];
    double far = order->pause / GAPS_IN_PAUSE;
    bool may_have_missed = (double)(latest->mtime - first->mtime) >= far;
    for (guint i = 0; i < changed->len; i++) {
        const struct restart_file *file = changed->pdata[i];
        struct written_name *name = name_of(order, file);
        bool is_far = !order->last || (double)(file->mtime - order->written_at) >= far;
        /* Several files with one name but for a number are one write, as those of the ranks are. */
        bool is_write = is_far || name != order->last || g_str_equal(file->path, order->last_path);
        if (is_write && order->last && !may_have_missed) {
            order->varies |= order->last->next && order->last->next != name;
            order->last->next = name;
        }
        note_run(order, name, is_far);
        name->group = name->group ?: is_far ? name : order->last->group;
        name->writes += is_write;
        order->last = name;
        order->burst_began = is_far ? file->mtime : MIN(order->burst_began, file->mtime);
        order->written_at = file->mtime;
        g_free(order->last_path);
        order->last_path = g_strdup(file->path);
    }
}

static double gap_before(const GArray *files, guint index)
{
    return (double)(file_at(files, index)->mtime - file_at(files, index - 1)->mtime) * 1e-9;
}

/* The first pause is the program's start-up, which may be far longer than the later ones. */
static void note_early_writes_again(struct order *order, double pause)
{
    const GArray *files = order->early;
    for (guint i = 1; i < files->len; i++)
        pause = MAX(pause, gap_before(files, i));
    g_hash_table_remove_all(order->names);
    order->last = NULL;
    order->varies = order->doubles = false;
    order->pause = pause * 1e9;
    for (guint i = 0, at = 0; i < order->early_ends->len; i++) {
        g_autoptr(GPtrArray) changed = g_ptr_array_new();
        while (at < g_array_index(order->early_ends, guint, i))
            g_ptr_array_add(changed, file_at(files, at++));
        note_writes(order, changed);
    }
}

void order_note(struct order *order, const GPtrArray *changed, double pause)
{
    order->pause = MAX(order->pause, pause * 1e9);
    if (changed->len == 0)
        return;
    note_writes(order, changed);
    if (!order->early || order->early->len + changed->len > MOST_EARLY_FILES) {
        forget_early_writes(order);
        return;
    }
    for (guint i = 0; i < changed->len; i++)
        listing_add(order->early, changed->pdata[i]);
    g_array_append_val(order->early_ends, order->early->len);
}

guint order_first_burst(const struct order *order, double limit)
{
    g_autoptr(GHashTable) paths = g_hash_table_new(g_str_hash, g_str_equal);
    for (guint i = 0; order->early && i < order->early->len; i++) {
        if (i > 0 && gap_before(order->early, i) >= limit)
            return g_hash_table_size(paths);
        g_hash_table_add(paths, file_at(order->early, i)->path);
    }
    return G_MAXUINT;
}

/* {pattern: its newest file} */
static GHashTable *find_newest(const GArray *files)
{
    GHashTable *newest = new_strings();
    for (guint i = 0; i < files->len; i++) {
        struct restart_file *file = file_at(files, i);
        g_autofree char *pattern = file_pattern(file);
        const struct restart_file *other = g_hash_table_lookup(newest, pattern);
        if (file->match && (!other || other->mtime <= file->mtime))
            g_hash_table_insert(newest, g_steal_pointer(&pattern), file);
    }
    return newest;
}

static bool is_apart(const struct order *order, const struct set *set, int lead,
                     const struct restart_file *file)
{
    if (file->role == ROLE_NEW || set->began)
        return file->mtime < order->burst_began && (order->varies || lead);
    return (double)(order->written_at - file->mtime) >= NEGLIGIBLE * order->pause;
}

/* Whether the new files have come together from the first, and as often as `own`. */
static bool is_one_group(const struct order *order, const struct set *set,
                         const struct written_name *own)
{
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        if (file->role != ROLE_NEW)
            continue;
        g_autofree char *pattern = file_pattern(file);
        const struct written_name *name = g_hash_table_lookup(order->names, pattern);
        if (!name || name->group != own->group || name->writes != own->writes ||
            file->mtime < order->burst_began)
            return false;
    }
    return true;
}

void order_describe(struct order *order, struct set *set, double pause)
{
    if (order->early)
        note_early_writes_again(order, pause);
    if (++order->sets == MOST_FIRST_PARTS)
        forget_early_writes(order);
    g_autofree char *last_name = name_pattern(set->file, 0, NULL);
    g_autoptr(GHashTable) newest = find_newest(set->files);
    const struct written_name *own = g_hash_table_lookup(order->names, last_name);
    const struct restart_file *file;
    order->pause *= DECAY;
    if (!own || set->doubt)
        return;
    set->is_together = is_one_group(order, set, own);
    const struct restart_file *last = g_hash_table_lookup(newest, last_name);
    /* A name that comes twice at once may end one checkpoint and begin the next. */
    bool may_straddle = order->doubles || (own->was_double && !last->per_rank &&
                                           (order->run == 1 || set->is_tentative));
    json_auto_t *meshes = json_array();
    GHashTableIter each;
    g_hash_table_iter_init(&each, newest);
    for (char *pattern; g_hash_table_iter_next(&each, (void **)&pattern, (void **)&file);) {
        const struct written_name *other = g_hash_table_lookup(order->names, pattern);
        if (!other)
            continue;
        int lead = own->writes - other->writes;
        /* Out of order, two writes of one name may come so close that they count as one. */
        int most_lead = 1 + (order->varies ? own->writes / WRITES_PER_MISCOUNT : 0);
        bool is_doubtful = may_straddle && other->group != own->group;
        if (abs(lead) > most_lead || !(is_doubtful || is_apart(order, set, lead, file)))
            continue;
        if (other->writes > 1 || !lead || other->place > own->place)
            set->has_loose_parts = true;
        else if (json_array_size(meshes) < MOST_WATCHED)
            json_array_append_new(meshes, json_from_path(file->path));
    }
    /* One more write will tell a mesh from a part. Until then, the set before is the sure one. */
    if (set->has_loose_parts || json_array_size(meshes) == 0)
        return;
    json_decref(set->other_parts);
    set->other_parts = g_steal_pointer(&meshes);
    set->doubt = DOUBT_PART;
    set->has_loose_parts = true;
}
