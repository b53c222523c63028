#include "sidecar/restart/parts.h"

#include "sidecar/util/json.h"

void parts_clear(struct parts *parts)
{
    for (int i = 0; i < CYCLES; i++)
        cycle_free(parts->cycles[i]);
    *parts = (struct parts){0};
}

void parts_begin(struct parts *parts, const struct set *resumed)
{
    parts_clear(parts);
    /* A program that gets past a doubtful set has no parts. */
    const struct set *model = resumed && !resumed->doubt ? resumed : NULL;
    parts->was_resumed = model && model->is_tentative && model->number <= MOST_FIRST_PARTS;
    parts->is_young = !resumed || parts->was_resumed;
    for (int i = 0; i < CYCLES; i++)
        parts->cycles[i] = cycle_new(i, model);
}

struct total parts_note(struct parts *parts, const GArray *files, const GPtrArray *changed)
{
    struct total largest = {0};
    for (int i = 0; i < CYCLES && parts->cycles[i]; i++) {
        struct total burst = cycle_note(parts->cycles[i], files, changed);
        largest = burst.count > largest.count ? burst : largest;
    }
    return largest;
}

int64_t parts_cycle_began(const struct parts *parts)
{
    int64_t began = INT64_MAX;
    for (int i = 0; i < CYCLES && parts->cycles[i]; i++) {
        struct cycle_place place = cycle_place(parts->cycles[i]);
        began = place.phase && !place.is_first ? MIN(began, place.began) : began;
    }
    return began == INT64_MAX ? INT64_MIN : began;
}

bool parts_may_follow(const struct parts *parts)
{
    for (int i = 0; i < CYCLES && parts->cycles[i] && parts->sets <= MOST_FIRST_PARTS; i++)
        if (cycle_place(parts->cycles[i]).phase == CYCLE_FIRST)
            return true;
    return false;
}

bool parts_are_complete(const struct parts *parts, double quiet, struct total least)
{
    bool is_complete = false;
    for (int i = 0; i < CYCLES && parts->cycles[i]; i++) {
        if (cycle_place(parts->cycles[i]).phase == CYCLE_MIDWAY)
            return false;
        is_complete |= cycle_is_complete(parts->cycles[i], quiet, least);
    }
    return is_complete;
}

bool parts_were_missing(const struct parts *parts, bool is_final)
{
    for (int i = 0; i < CYCLES && parts->was_resumed; i++) {
        struct cycle_place place = cycle_place(parts->cycles[i]);
        if (place.has_new_part && (!place.is_first || is_final))
            return true;
    }
    return false;
}

/* The most cautious of all. */
static struct cycle_place find_place(const struct parts *parts)
{
    struct cycle_place all = {CYCLE_NONE, INT64_MAX, INT64_MAX, .overwrites = true};
    for (int i = 0; i < CYCLES; i++) {
        struct cycle_place place = cycle_place(parts->cycles[i]);
        all.is_out_of_turn |= place.is_out_of_turn;
        all.is_ordered |= place.is_ordered;
        bool is_missed = parts->was_resumed && place.has_new_part;
        if (!is_missed &&
            (!place.phase || (place.phase == CYCLE_FIRST && parts->sets > MOST_FIRST_PARTS)))
            continue;
        all.phase = MAX(all.phase, place.phase);
        all.is_first |= place.is_first;
        all.has_new_part |= is_missed;
        all.began = MIN(all.began, place.began);
        all.part_began = MAX(all.part_began, place.part_began);
        all.written_at = place.written_at;
        if (place.phase == CYCLE_MIDWAY) {
            all.began_before = MIN(all.began_before, place.began_before);
            all.overwrites &= place.overwrites;
        }
    }
    return all;
}

/* Evenly, so that a sample has some of each part. */
static json_t *sample_paths(const GArray *files, int64_t from, int64_t until)
{
    g_autoptr(GPtrArray) paths = g_ptr_array_new();
    for (guint i = 0; i < files->len; i++) {
        const struct restart_file *file = file_at(files, i);
        if (file->match && file->mtime >= from && file->mtime < until)
            g_ptr_array_add(paths, file->path);
    }
    json_t *sample = paths->len ? json_array() : NULL;
    for (guint i = 0; i < paths->len; i += watch_stride(paths->len))
        json_array_append_new(sample, json_from_path(paths->pdata[i]));
    return sample;
}

void parts_describe(struct parts *parts, struct set *set, bool is_rest)
{
    if (!parts->cycles[0])
        return;
    g_autoptr(GPtrArray) taken = g_ptr_array_new();
    for (guint i = 0; i < set->files->len; i++)
        if (file_at(set->files, i)->role == ROLE_NEW)
            g_ptr_array_add(taken, file_at(set->files, i));
    g_ptr_array_sort(taken, file_compare_times);
    for (int i = 0; i < CYCLES; i++)
        cycle_note_set(parts->cycles[i], taken, is_rest);
    parts->sets++;

    struct cycle_place place = find_place(parts);
    set->is_out_of_turn = place.is_out_of_turn;
    if (place.phase == CYCLE_MIDWAY && !place.has_new_part) {
        set->doubt = DOUBT_PART;
        /* A part that is yet to get its name cannot be watched. */
        if (place.overwrites)
            set->other_parts = sample_paths(set->files, place.began_before, place.part_began);
    } else if (place.phase || place.has_new_part) {
        set->doubt = place.has_new_part ? DOUBT_ORIGIN : DOUBT_NONE;
        set->is_tentative |= parts->is_young && place.is_first;
        set->began = place.began;
        set->is_ordered = place.is_ordered;
        set->other_parts = sample_paths(set->files, place.began, place.part_began);
        for (guint i = 0; i < set->files->len; i++) {
            struct restart_file *file = file_at(set->files, i);
            if (!file->role && file->match && file->mtime >= place.began &&
                file->mtime <= place.written_at)
                file->role = ROLE_CARRIED;
        }
    }
}
