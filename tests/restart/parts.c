/* Names that are written in turn. */
#include "sidecar/restart/older.h"
#include "tests/restart/model.h"
#include "tests/support/process.h"

enum {
    CHECKPOINTS = 9,
    TRIALS = 320,
};

/* Of a program that computes between the parts of each checkpoint. */
static struct {
    int way, parts, ranks;
    int sizes[4];
    double pauses[4], start;
} program;
static int newest_whole, mixed, doubts, refusals;
static GRand *dice;

static char *name_part(int version, int part, int rank)
{
    static const char *const words[] = {"atoms", "bonds", "cell", "dipoles"};
    g_autofree char *tail = program.ranks > 1 ? g_strdup_printf(".%d", rank) : g_strdup("");
    switch (program.way) {
    case 0:
        return g_strdup_printf("part.%c%s", 'a' + part, tail);
    case 1:
        return g_strdup_printf("part.%d%s", part, tail);
    case 2:
        return g_strdup_printf("%c.%d%s", 'u' + part, 100 * version, tail);
    case 3:
        return g_strdup_printf("part.%d.%d%s", 100 * version, part, tail);
    case 4:
        return g_strdup_printf("part.%d.%c%s", version, 'a' + part, tail);
    case 5:
        return g_strdup_printf("step%d/%c%s", 100 * version, 'u' + part, tail);
    case 6:
        return g_strdup_printf("part.%d.%c%s", version % 2, 'a' + part, tail);
    case 7:
        return g_strdup_printf("%s%s", words[part], tail);
    default:
        return g_strdup_printf("part.%c.%c%s", 'x' + version % 2, 'a' + part, tail);
    }
}

static bool holds(const struct set *set, const char *name, int version)
{
    for (guint i = 0; i < set->files->len; i++)
        if (g_str_equal(file_at(set->files, i)->path, name))
            return file_at(set->files, i)->role && (int)file_at(set->files, i)->sum == version;
    return false;
}

/* Whether a resume would be refused for reading this checkpoint, or for the order of its writes. */
static bool is_refused(const struct set *set, int version)
{
    g_auto(older_t) older;
    older_find(&older, set, 0);
    /* After a first checkpoint, the job would start over. */
    bool is_first = set->is_tentative && (version == 1 || (set->began && !set->has_loose_parts));
    for (guint i = 0; i < older.recent->len && !is_first; i++)
        if ((int)((const struct restart_file *)older.recent->pdata[i])->sum == version)
            return true;
    return set->is_out_of_turn;
}

/* A tentative set may lack parts, which is found out later. */
static void judge(const struct set *set)
{
    int version = 0;
    for (guint i = 0; i < set->files->len; i++)
        version = MAX(version, (int)file_at(set->files, i)->sum);
    bool is_whole = true;
    for (int i = 0; i < program.parts * program.ranks; i++) {
        g_autofree char *name = name_part(version, i / program.ranks, i % program.ranks);
        is_whole &= holds(set, name, version);
    }
    refusals += is_whole && !set->doubt && is_refused(set, version);
    doubts += set->doubt != DOUBT_NONE;
    mixed += !is_whole && !set->doubt && !(set->is_tentative && version == 1);
    newest_whole = is_whole && !set->doubt ? version : newest_whole;
}

static void write_part(int version, int part)
{
    int first = g_rand_int_range(dice, 0, program.ranks);
    for (int i = 0; i < program.ranks; i++) {
        g_autofree char *name = name_part(version, part, (first + i) % program.ranks);
        put(name, version, program.sizes[part]);
        look.now += 0.001;
    }
    pass(program.pauses[part] * g_rand_double_range(dice, 0.9, 1.1));
}

static char *choose_program(int trial)
{
    program.way = trial % 8;
    program.parts = g_rand_int_range(dice, 2, 5);
    program.ranks = g_rand_int_range(dice, 1, 6);
    program.start = g_rand_boolean(dice) ? 0.1 : g_rand_double_range(dice, 0, 12);
    bool is_even = g_rand_boolean(dice);
    GString *text = g_string_new(NULL);
    g_string_printf(text, "trial %d, %d ranks, from %.1f:", trial, program.ranks, program.start);
    for (int part = 0; part < program.parts; part++) {
        program.sizes[part] = is_even ? 100 : g_rand_int_range(dice, 10, 1000);
        program.pauses[part] = g_rand_double_range(dice, part + 1 < program.parts ? 0.2 : 1.1, 2);
        g_string_append_printf(text, " %d bytes, %.1f s;", program.sizes[part],
                               program.pauses[part]);
    }
    begin(program.ranks);
    newest_whole = mixed = doubts = refusals = rests = 0;
    on_set = judge;
    pass(program.start);
    return g_string_free(text, FALSE);
}

static void resume(void)
{
    g_string_append(found, " | ");
    finder_begin(finder, program.ranks, files, last, look.now);
    pass(program.start);
}

Test(parts, no_set_that_is_taken_for_sure_is_mixed_and_whole_ones_are_found)
{
    dice = g_rand_new_with_seed(17);
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autofree char *text = choose_program(trial);
        for (int version = 1; version <= CHECKPOINTS; version++) {
            for (int part = 0; part < program.parts; part++)
                write_part(version, part);
            if (newest_whole == version && !last->doubt && trial / 8 % 2 && g_rand_boolean(dice))
                resume();
        }
        cr_expect(!mixed && !rests && !refusals && newest_whole >= CHECKPOINTS - 1,
                  "%s %d %d %d %d %s", text, mixed, rests, refusals, newest_whole, found->str);
    }
}

Test(parts, a_resume_from_within_the_first_checkpoint_is_found_out)
{
    dice = g_rand_new_with_seed(18);
    int resumes = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        g_autofree char *text = choose_program(trial);
        int written = g_rand_int_range(dice, 1, program.parts);
        for (int part = 0; part < written; part++)
            write_part(1, part);
        if (!last)
            continue;
        resumes++;
        resume();
        for (int part = 0; part <= program.parts; part++)
            write_part(2 + part / program.parts, part % program.parts);
        cr_expect(rests, "%s %s", text, found->str);
    }
    cr_assert_gt(resumes, TRIALS / 4);
}

static GString *kinds;

/* As "?" for a doubt, or else the number of its files. */
static void note_kind(const struct set *set)
{
    int count = 0;
    for (guint i = 0; i < set->files->len; i++)
        count += file_at(set->files, i)->role != ROLE_NONE;
    g_string_append_c(kinds, set->doubt ? '?' : "0123456789"[MIN(count, 9)]);
}

Test(parts, other_ways_of_naming_cost_little)
{
    static const char *const cases[][2] = {
        {"s s s s s", "11111"},
        {"s100 s200 s300 s400", "1111"},
        {"s0001 s0002 s0003 s0004", "1111"},
        {"s1 s2 s3 s4 s5 s6 s7 s8 s9 s10 s11", "12345678911"},
        {"t0.5 t1.0 t1.5 t2.0 t2.5 t3.0", "121111"},
        {"s10-17 s10-47 s11-17 s11-47 s12-17", "11111"},
        {"s1 s0 s1 s0", "12?2"},
        {"s.a s.b s.a s.b s.a s.b", "12?2?2"},
        {"s.a s.b s.a s.b s.a s.a s.a", "12?2?11"},
        {"s.a s.a s.a s.b s.a s.a", "111111"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        g_auto(GStrv) names = g_strsplit(cases[i][0], " ", -1);
        begin(1);
        kinds = g_string_new(NULL);
        on_set = note_kind;
        pass(5);
        for (int at = 0; names[at]; at++, pass(5))
            put(names[at], at, 100);
        cr_expect_str_eq(kinds->str, cases[i][1], "%s: %s", cases[i][0], kinds->str);
    }
}

Test(parts, files_that_are_written_together_in_any_order_are_never_doubted)
{
    dice = g_rand_new_with_seed(19);
    for (int trial = 0; trial < TRIALS; trial++) {
        bool by_rank = trial / 8 % 2;
        program.way = by_rank ? 1 + 2 * (trial % 2) : trial % 8 == 6 ? 0 : trial % 8;
        program.parts = g_rand_int_range(dice, 3, 5);
        program.ranks = 1;
        begin(by_rank ? program.parts : 1);
        newest_whole = mixed = doubts = refusals = rests = 0;
        on_set = judge;
        for (int version = 1; version <= CHECKPOINTS; version++) {
            pass(version == 1 && trial % 3 == 0 ? 40 : 4); /* some start slowly */
            int first = g_rand_int_range(dice, 0, program.parts);
            for (int i = 0; i < program.parts; i++) {
                g_autofree char *name = name_part(version, (first + i) % program.parts, 0);
                put(name, version, 100);
                pass(g_rand_double_range(dice, 0, by_rank ? 1.5 : 0.5));
            }
            if (version % 3 == 0 && version < CHECKPOINTS && trial / 16 % 2) {
                pass(4);
                finder_begin(finder, by_rank ? program.parts : 1, files, last, look.now);
            }
        }
        pass(4);
        cr_expect(!mixed && !doubts && !rests && !refusals && newest_whole == CHECKPOINTS,
                  "trial %d: %d %d %d %d %d %s", trial, mixed, doubts, rests, refusals,
                  newest_whole, found->str);
    }
}

Test(parts, nor_are_they_refused_when_two_such_sets_take_turns)
{
    dice = g_rand_new_with_seed(21);
    for (int trial = 0; trial < TRIALS; trial++) {
        program.way = 8;
        program.parts = g_rand_int_range(dice, 2, 5);
        program.ranks = 1;
        begin(1);
        newest_whole = mixed = refusals = rests = 0;
        on_set = judge;
        for (int version = 1; version <= CHECKPOINTS; version++) {
            pass(version == 1 && trial % 3 == 0 ? 40 : 4); /* some start slowly */
            if (version == 5 && trial % 2) {
                finder_begin(finder, 1, files, last, look.now);
                pass(4);
            }
            int first = g_rand_int_range(dice, 0, program.parts);
            for (int i = 0; i < program.parts; i++) {
                g_autofree char *name = name_part(version, (first + i) % program.parts, 0);
                put(name, version, 100);
                look.now += 0.001;
                pass(trial / 2 % 2 ? g_rand_double_range(dice, 0, 0.2) : 0);
            }
        }
        pass(4);
        cr_expect(!mixed && !rests && !refusals && newest_whole >= CHECKPOINTS - 1,
                  "trial %d: %d %d %d %d %s", trial, mixed, rests, refusals, newest_whole,
                  found->str);
    }
}
