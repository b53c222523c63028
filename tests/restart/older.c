/* Where no cycle of names shows which files belong together. */
#include "sidecar/restart/older.h"
#include "tests/restart/model.h"
#include "tests/support/process.h"

enum {
    CHECKPOINTS = 12,
    MOST_PARTS = 3,
    LEAST_SIZE = 1000,
    TRIALS = 560,
};

static int parts, unguarded, guarded;

/* The program reads the newest file of each part. A file's size tells its part. */
static void judge(const struct set *set)
{
    const struct restart_file *newest[MOST_PARTS] = {0};
    for (guint i = 0; i < set->files->len; i++) {
        const struct restart_file *file = file_at(set->files, i);
        const struct restart_file **slot = &newest[file->size - LEAST_SIZE];
        *slot = *slot && (*slot)->mtime > file->mtime ? *slot : file;
    }
    g_auto(older_t) older;
    older_find(&older, set, 0);
    bool is_mixed = false, is_watched = set->doubt;
    for (int i = 0; i < parts; i++) {
        is_mixed |= newest[0] && newest[i] && newest[i]->sum != newest[0]->sum;
        is_watched |= g_ptr_array_find(older.recent, newest[i], NULL);
    }
    if (is_mixed && !is_watched)
        g_string_append_c(found, '!');
    guarded += is_mixed && is_watched;
    unguarded += is_mixed && !is_watched;
}

static char *name_part(int way, int version, int part)
{
    static const char *const words[] = {"atoms", "bonds", "cell"};
    unsigned number = (unsigned)((version - 1) * parts + part + 1);
    switch (way) {
    case 0:
        return g_strdup_printf("part.%c", 'a' + part);
    case 1:
        return g_strdup_printf("part.%d", part);
    case 2:
        return g_strdup(words[part]);
    case 3:
        return g_strdup_printf("%s.%d", words[part], 100 * version);
    case 4:
        return g_strdup_printf("part.%08x.%c", (unsigned)version * 2654435761U, 'a' + part);
    case 5:
        return g_strdup_printf("part.%u", number);
    default:
        return g_strdup_printf("part.%08x", number * 2654435761U);
    }
}

Test(older, a_mixed_set_has_a_part_among_the_files_that_are_watched)
{
    g_autoptr(GRand) dice = g_rand_new_with_seed(20);
    for (int trial = 0; trial < TRIALS; trial++) {
        int way = trial % 7;
        bool shuffles = trial / 7 % 2;
        double gap = g_rand_double_range(dice, 0.2, 2);
        /* Names that tell neither step nor part leave only the times to go by. */
        double pause = g_rand_double_range(dice, shuffles && way > 4 ? gap : 0.1, 3);
        g_autoptr(GString) text = g_string_new(NULL);
        parts = g_rand_int_range(dice, 2, MOST_PARTS + 1);
        unguarded = 0;
        begin(1);
        pass(trial / 14 % 2 ? g_rand_double_range(dice, 0, 15) : 0); /* its start-up */
        on_set = judge;
        for (int version = 1; version <= CHECKPOINTS; version++) {
            int first = shuffles ? g_rand_int_range(dice, 0, parts) : 0;
            for (int i = 0; i < parts; i++) {
                g_autofree char *name = name_part(way, version, (first + i) % parts);
                pass(i ? gap : pause);
                put(name, version, LEAST_SIZE + (first + i) % parts);
                g_string_append_printf(text, "%s@%d ", name, version);
            }
        }
        cr_expect(!unguarded, "trial %d, %.2f s and %.2f s: %s-> %s", trial, gap, pause, text->str,
                  found->str);
    }
    cr_assert_gt(guarded, TRIALS);
}
