#include "sidecar/restart/cycle.h"

#include "sidecar/restart/names.h"

#define LEAST_GAP ((int64_t)(LEAST_QUIET * 1e9))

enum {
    MOST_NAMES = 4096,
    MOST_INDEX_DIGITS = 3, /* a longer number is meant to count steps */
    PAUSES_IN_CYCLE = 8,   /* with a shorter pause, the last part belongs with the next first one */
};

struct name {
    guint part;
    char *path;         /* with which it was first written */
    int written, taken; /* the last cycles in which it was, from 1 */
    int64_t taken_at;   /* the time of its newest file in a set */
};

struct part {
    int64_t first, last; /* in the first cycle */
    bool is_known;       /* the set that was put back has one of its names */
    guint place;         /* in the cycle, from 1; 0 if it came only before it */
};

struct cycle {
    int field;
    enum {
        LEARNING,
        REPEATING,
        TOGETHER, /* the parts lie much closer than the cycles */
        ABSENT,   /* the program has one part, or keeps to no order */
    } state;
    GHashTable *names; /* by pattern */
    GArray *parts;
    guint place, last_place;
    int number;
    struct cycle_place times;
    int64_t pause;            /* before this cycle */
    struct restart_file last; /* that was written; the cycle owns its path */
    struct total total, before;

    /* Of the values of the field. */
    bool has_values, counts, is_narrow;
    bool has_late_zero; /* as a remainder has, or the hour of a date */
    uint64_t least, most;

    /* Of the set that was put back. */
    GHashTable *resumed; /* the earliest file of each pattern */
    int64_t later_parts_from;
    GArray *resumed_files;
    bool resumed_has_parts;
    bool repeats_resumed; /* this launch has begun with one of its names */
    guint awaited;        /* of its names */
};

static void free_name(void *data)
{
    struct name *name = data;
    g_free(name->path);
    g_free(name);
}

static struct part *part_at(const struct cycle *cycle, guint index)
{
    return &g_array_index(cycle->parts, struct part, index);
}

static bool is_followed(const struct cycle *cycle)
{
    return cycle->state == LEARNING || cycle->state == REPEATING;
}

static void add_to(struct total *total, const struct restart_file *file)
{
    total->count++;
    total->bytes += file->size;
}

static void learn_resumed(struct cycle *cycle, const struct set *set)
{
    cycle->resumed_has_parts = set->began != 0;
    cycle->times.began_before = set->began;
    cycle->resumed_files = g_array_ref(set->files);
    int64_t span = 0;
    bool has_ranks = false;
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        if (!file->match ||
            (set->began ? !file->role || file->mtime < set->began : file->role != ROLE_NEW))
            continue;
        char *pattern = name_pattern(file->path, cycle->field, NULL);
        const struct restart_file *first = g_hash_table_lookup(cycle->resumed, pattern);
        g_hash_table_insert(cycle->resumed, pattern,
                            (void *)(first && first->mtime < file->mtime ? first : file));
        span = MAX(span, file->mtime - set->began);
        has_ranks |= file->per_rank;
        add_to(&cycle->before, file);
    }
    /* Ranks come in any order, and a number may count them. */
    cycle->times.is_ordered = set->is_ordered && (cycle->field == 0 || !has_ranks);
    cycle->later_parts_from = set->began + MAX(span / PAUSES_IN_CYCLE, LEAST_GAP);
}

struct cycle *cycle_new(int field, const struct set *resumed)
{
    struct cycle *cycle = g_new(struct cycle, 1);
    *cycle =
        (struct cycle){.field = field,
                       .names = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, free_name),
                       .parts = g_array_new(FALSE, FALSE, sizeof(struct part)),
                       .number = 1,
                       .counts = true,
                       .is_narrow = true,
                       .resumed = new_strings()};
    if (resumed)
        learn_resumed(cycle, resumed);
    return cycle;
}

void cycle_free(struct cycle *cycle)
{
    if (!cycle)
        return;
    g_hash_table_unref(cycle->names);
    g_hash_table_unref(cycle->resumed);
    g_clear_pointer(&cycle->resumed_files, g_array_unref);
    g_array_unref(cycle->parts);
    g_free(cycle->last.path);
    g_free(cycle);
}

/* An index counts from 0 or 1. The seconds of a date also come again, but tell of no cycle. */
static void note_value(struct cycle *cycle, const char *digits)
{
    uint64_t value = g_ascii_strtoull(digits, NULL, 10);
    if (!cycle->has_values)
        cycle->least = cycle->most = value;
    cycle->has_values = true;
    cycle->counts &= cycle->least <= 1 && value <= cycle->most + 1;
    cycle->has_late_zero |= value < cycle->least;
    cycle->is_narrow &= strspn(digits, G_CSET_DIGITS) <= MOST_INDEX_DIGITS;
    cycle->most = MAX(cycle->most, value);
}

static void begin_first_cycle(struct cycle *cycle, const char *pattern,
                              const struct restart_file *file)
{
    cycle->times.began = file->mtime;
    const struct restart_file *before = g_hash_table_lookup(cycle->resumed, pattern);
    cycle->repeats_resumed = before != NULL;
    if (!before || !cycle->resumed_has_parts)
        return;
    cycle->times.is_out_of_turn =
        cycle->times.is_ordered && before->mtime >= cycle->later_parts_from;
    cycle->awaited = g_hash_table_size(cycle->resumed);
    for (guint i = 0; i < cycle->resumed_files->len; i++)
        cycle->times.overwrites |= g_str_equal(file_at(cycle->resumed_files, i)->path, file->path);
}

static struct name *add_name(struct cycle *cycle, const char *pattern,
                             const struct restart_file *file)
{
    bool is_known = g_hash_table_contains(cycle->resumed, pattern);
    if (cycle->parts->len == 0)
        begin_first_cycle(cycle, pattern, file);
    if (cycle->parts->len == 0 || file->mtime - cycle->times.written_at >= LEAST_GAP) {
        g_array_append_val(cycle->parts, ((struct part){.first = file->mtime}));
        cycle->times.part_began = file->mtime;
    }
    part_at(cycle, cycle->parts->len - 1)->is_known |= is_known;
    cycle->awaited -= cycle->awaited && is_known;
    struct name *name = g_new(struct name, 1);
    *name = (struct name){.part = cycle->parts->len - 1, .path = g_strdup(file->path)};
    g_hash_table_insert(cycle->names, g_strdup(pattern), name);
    if (g_hash_table_size(cycle->names) > MOST_NAMES)
        cycle->state = ABSENT;
    return name;
}

static int64_t gap_before(const struct cycle *cycle, guint part)
{
    return part_at(cycle, part)->first - part_at(cycle, part - 1)->last;
}

static int64_t longest_gap(const struct cycle *cycle, guint from)
{
    int64_t longest = 0;
    for (guint i = from + 1; i < cycle->parts->len; i++)
        longest = MAX(longest, gap_before(cycle, i));
    return longest;
}

/* `name` is the first to come again. What was written before it, as a mesh is, has no place. */
static void place_parts(struct cycle *cycle, const struct name *name)
{
    int64_t longest = longest_gap(cycle, name->part);
    for (guint i = name->part; i < cycle->parts->len; i++) {
        cycle->place += i == name->part || GAPS_IN_PAUSE * gap_before(cycle, i) >= longest;
        part_at(cycle, i)->place = cycle->place;
    }
    cycle->times.began = part_at(cycle, name->part)->first;
}

/* A name has come again. In the last part, that may only be a further piece or a late rank. */
static void end_first_cycle(struct cycle *cycle, const struct name *name,
                            const struct restart_file *file)
{
    int64_t pause = file->mtime - cycle->times.written_at;
    if (cycle->parts->len > 1 && pause >= GAPS_IN_PAUSE * longest_gap(cycle, 0)) {
        cycle->before = cycle->total;
        cycle->state = TOGETHER;
    } else if (name->part + 1 < cycle->parts->len) {
        place_parts(cycle, name);
        cycle->times.overwrites = g_str_equal(name->path, file->path);
        bool is_index = (cycle->counts && !cycle->has_late_zero) || cycle->times.overwrites;
        const struct part *last = part_at(cycle, cycle->parts->len - 1);
        bool has_pause = PAUSES_IN_CYCLE * pause >= file->mtime - cycle->times.began &&
                         pause > last->last - last->first;
        cycle->state = has_pause && is_index ? REPEATING : ABSENT;
    }
}

static bool is_at_end(const struct cycle *cycle)
{
    return cycle->place >= cycle->last_place && cycle->total.count >= cycle->before.count;
}

/* Files that are written side by side come in any order. */
static bool breaks_order(const struct cycle *cycle, guint place, int64_t time)
{
    bool has_paused = 2 * (time - cycle->times.written_at) >= cycle->pause;
    if (place == cycle->place)
        return is_at_end(cycle) && has_paused &&
               (double)cycle->total.bytes >= NEARLY * (double)cycle->before.bytes;
    return place < cycle->place && (place != 1 || (!is_at_end(cycle) && !has_paused));
}

static void move_to(struct cycle *cycle, guint place, int64_t time)
{
    if (place < cycle->place) {
        cycle->number++;
        cycle->last_place = cycle->place;
        cycle->pause = time - cycle->times.written_at;
        cycle->times.began_before = cycle->times.began;
        cycle->times.began = time;
        cycle->before = cycle->total;
        cycle->total = (struct total){0};
    }
    if (place != cycle->place)
        cycle->times.part_began = time;
    cycle->place = place;
}

/* A further piece would make the file larger. This may be the next checkpoint, in another order. */
static bool repeats_last_write(const struct cycle *cycle, const struct restart_file *file)
{
    return cycle->parts->len > 1 && g_strcmp0(file->path, cycle->last.path) == 0 &&
           file->size <= cycle->last.size && file->mtime - cycle->last.mtime >= LEAST_GAP;
}

/* With `has_missed`, a write before this one may have gone unseen. */
static void note_file(struct cycle *cycle, const struct restart_file *file, bool has_missed)
{
    /* A program may create the file of any part when it starts. */
    if (cycle->parts->len == 0 && file->size == 0)
        return;
    const char *digits;
    g_autofree char *pattern = name_pattern(file->path, cycle->field, &digits);
    struct name *name = g_hash_table_lookup(cycle->names, pattern);
    if (cycle->state == LEARNING && name)
        end_first_cycle(cycle, name, file);
    if (is_followed(cycle) && repeats_last_write(cycle, file))
        cycle->state = ABSENT;
    g_free(cycle->last.path);
    cycle->last = *file;
    cycle->last.path = g_strdup(file->path);
    if (cycle->state == LEARNING) {
        if (digits)
            note_value(cycle, digits);
        name = name ?: add_name(cycle, pattern, file);
        part_at(cycle, name->part)->last = file->mtime;
    } else if (cycle->state == REPEATING && name) {
        guint place = part_at(cycle, name->part)->place;
        if (!place || (breaks_order(cycle, place, file->mtime) && !has_missed))
            cycle->state = ABSENT;
        move_to(cycle, place, file->mtime);
    }
    if (name)
        name->written = cycle->number;
    cycle->times.began = MIN(cycle->times.began, file->mtime); /* hosts' clocks differ */
    cycle->times.written_at = MAX(cycle->times.written_at, file->mtime);
    add_to(&cycle->total, file);
}

struct total cycle_note(struct cycle *cycle, const GArray *files, const GPtrArray *changed)
{
    if (!is_followed(cycle) || changed->len == 0)
        return (struct total){0};
    const struct restart_file *first = changed->pdata[0], *last = changed->pdata[changed->len - 1];
    bool has_missed = 2 * (last->mtime - first->mtime) >= cycle->pause;
    for (guint i = 0; i < changed->len && is_followed(cycle); i++)
        note_file(cycle, changed->pdata[i], has_missed);
    /* A file that was written in pieces has been added several times. */
    cycle->total = (struct total){0};
    for (guint i = 0; i < files->len && is_followed(cycle); i++)
        if (file_at(files, i)->mtime >= cycle->times.began &&
            file_at(files, i)->mtime <= cycle->times.written_at)
            add_to(&cycle->total, file_at(files, i));
    return cycle->state == TOGETHER ? cycle->before : (struct total){0};
}

/* A name that is written for two sets within one cycle has no parts beside it. */
void cycle_note_set(struct cycle *cycle, const GPtrArray *taken, bool is_rest)
{
    g_autoptr(GHashTable) names = g_hash_table_new(NULL, NULL);
    for (guint i = 0; i < taken->len && is_followed(cycle); i++) {
        const struct restart_file *file = taken->pdata[i];
        g_autofree char *pattern = name_pattern(file->path, cycle->field, NULL);
        struct name *name = g_hash_table_lookup(cycle->names, pattern);
        if (!name)
            continue;
        if (g_hash_table_add(names, name) && name->taken == name->written &&
            file->mtime > name->taken_at && !is_rest)
            cycle->state = ABSENT;
        name->taken = name->written;
        name->taken_at = file->mtime;
    }
}

static enum cycle_phase find_phase(const struct cycle *cycle)
{
    if (!is_followed(cycle))
        return CYCLE_NONE;
    if (cycle->state == REPEATING)
        return is_at_end(cycle) ? CYCLE_END : CYCLE_MIDWAY;
    if (cycle->awaited)
        return CYCLE_MIDWAY;
    if (cycle->parts->len < 2)
        return CYCLE_NONE;
    if (cycle->repeats_resumed && cycle->resumed_has_parts)
        return CYCLE_END;
    return cycle->counts && cycle->is_narrow ? CYCLE_FIRST : CYCLE_NONE;
}

struct cycle_place cycle_place(const struct cycle *cycle)
{
    struct cycle_place place = cycle->times;
    place.phase = find_phase(cycle);
    place.is_first = cycle->state == LEARNING;
    place.is_ordered = place.phase == CYCLE_END && (place.is_ordered || !place.is_first);
    for (guint i = 0; cycle->repeats_resumed && cycle->state != ABSENT && i < cycle->parts->len;
         i++)
        place.has_new_part |= !part_at(cycle, i)->is_known;
    return place;
}

bool cycle_is_complete(const struct cycle *cycle, double quiet, struct total least)
{
    int64_t pause = cycle->pause ?: cycle->times.written_at - cycle->times.began;
    /* If there is less than last time, the last file may only be pausing. */
    double share = quiet >= (double)pause * 1e-9 / GAPS_IN_PAUSE ? NEARLY : 1;
    return find_phase(cycle) == CYCLE_END &&
           cycle->total.count >= MAX(cycle->before.count, least.count) &&
           (double)cycle->total.bytes >= share * (double)MAX(cycle->before.bytes, least.bytes);
}
