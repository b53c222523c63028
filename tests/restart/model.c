#include "tests/restart/model.h"

struct finder *finder;
GArray *files;
struct look look;
GString *found;
struct set *last;
int rests;
bool prints, sleeps;
void (*on_set)(const struct set *set);

void begin(int ranks)
{
    finder_free(finder);
    finder = finder_new(false);
    g_clear_pointer(&last, set_free);
    files = listing_new();
    found = g_string_new(NULL);
    look = (struct look){.now = 100.001, .kind = LOOK_CLOSED};
    finder_begin(finder, ranks, files, NULL, look.now);
}

void put(const char *path, int version, int size)
{
    guint at = 0;
    while (at < files->len && strcmp(file_at(files, at)->path, path) != 0)
        at++;
    struct restart_file file = {g_strdup(path), .inode = at, .match = (int)strcspn(path, "/")};
    if (at == files->len)
        g_array_append_val(files, file);
    else
        g_free(file.path);
    file_at(files, at)->size = size;
    file_at(files, at)->sum = (uint64_t)version;
    file_at(files, at)->mtime = (int64_t)(look.now * 1e9);
}

void pass(double seconds)
{
    for (double end = look.now + seconds; look.now < end;) {
        look.now += 0.05;
        look.beat_at = prints ? look.now : look.beat_at;
        look.ran_after = sleeps ? look.ran_after : look.now - 0.05;
        g_autoptr(set_t) set = NULL;
        enum finding finding = finder_look(finder, files, &look, &set);
        rests += finding == FOUND_REST || (set && set->doubt == DOUBT_ORIGIN);
        if (!set)
            continue;
        int64_t number = (last ? last->number : 0) + 1;
        set_free(last);
        set->number = number;
        last = set_copy(set);
        if (on_set)
            on_set(set);
        g_string_append_c(found, '[');
        for (guint i = 0; i < set->files->len; i++)
            if (file_at(set->files, i)->role == ROLE_NEW)
                g_string_append_printf(found, "%s@%d ", file_at(set->files, i)->path,
                                       (int)file_at(set->files, i)->sum);
        found->str[found->len - 1] = ']';
    }
}
