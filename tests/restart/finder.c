/* The rules by which files become a set. */
#include "sidecar/restart/silence.h"
#include "tests/restart/model.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

Test(finder, a_file_that_is_open_or_whose_writer_is_gone_is_not_whole)
{
    begin(4);
    pass(10);
    put("a", 1, 50);
    look.kind = LOOK_BUSY;
    pass(100);
    cr_assert_str_eq(found->str, "");
    look.kind = LOOK_CLOSED;
    pass(100);
    cr_assert_str_eq(found->str, "[a@1]");
}

Test(finder, a_file_that_is_written_in_pieces_is_waited_for)
{
    begin(4);
    for (int version = 1; version <= 2; version++) {
        pass(20);
        for (int piece = 1; piece <= 4; piece++, pass(1))
            put("a", piece == 4 ? version : 0, 100 * piece);
    }
    cr_assert_str_eq(found->str, "[a@1][a@2]");
}

Test(finder, a_writer_that_sleeps_between_the_pieces_is_waited_for_without_limit)
{
    begin(4);
    for (int version = 1; version <= 2; version++) {
        pass(20);
        sleeps = true;
        for (int piece = 1; piece < 5; piece++, pass(1000))
            put("a", 0, 100 * piece);
        put("a", version, 500);
        sleeps = false;
        pass(600);
    }
    cr_assert_str_eq(found->str, "[a@1][a@2]");
}

Test(finder, a_writer_that_computes_for_minutes_between_the_parts_is_waited_for)
{
    begin(4);
    pass(1000);
    put("atoms", 1, 100);
    pass(300);
    cr_assert_str_eq(found->str, "");
    put("bonds", 1, 100);
    prints = true;
    pass(400);
    cr_assert_eq(found->len - 1, strcspn(found->str, "]"), "%s", found->str);
    assert_contains(found->str, "bonds@1]");
}

/* Each way has three parts, with as much computing between them as between two sets. */
static void put_part(int way, int version, int part)
{
    static const char *const kinds[] = {"atoms", "bonds", "cell"};
    g_autofree char *numbered = g_strdup_printf("%s.%d", kinds[part], 100 * version);
    if (way == 0)
        put("all", part == 2 ? version : 0, 100 * (part + 1));
    else
        put(way == 1 ? kinds[part] : numbered, version, 100);
    pass(100);
}

static void relaunch(void)
{
    g_string_truncate(found, 0);
    finder_begin(finder, 1, files, last, look.now);
    pass(100);
}

Test(finder, parts_that_lie_far_apart_are_one_set_from_the_second_on_and_after_a_relaunch)
{
    static const char *const second[] = {"[all@2]", "[atoms@2 bonds@2 cell@2]",
                                         "[atoms.200@2 bonds.200@2 cell.200@2]"};
    for (int way = 0; way < 6; way++) {
        begin(1);
        pass(100);
        for (int part = 0; part < 3; part++)
            put_part(way % 3, 1, part);
        g_string_truncate(found, 0);
        if (way >= 3)
            relaunch();
        for (int part = 0; part < 5; part++)
            put_part(way % 3, 2 + part / 3, part % 3);
        cr_assert_str_eq(found->str, second[way % 3], "way %d: %s", way, found->str);
        cr_assert_eq(rests, 0);
    }
}

Test(finder, a_program_that_was_resumed_from_a_first_part_is_found_out_at_its_next_set)
{
    for (int way = 0; way < 6; way++) {
        begin(1);
        pass(100);
        for (int part = 0; part <= way / 3; part++)
            put_part(way % 3, 1, part);
        relaunch();
        rests = 0;
        for (int part = 0; part < 3; part++)
            put_part(way % 3, 2, part);
        cr_assert_gt(rests, 0, "way %d", way);
    }
}

Test(finder, sets_that_shrink_or_grow_cost_at_most_one)
{
    static const int sizes[] = {100, 100, 50, 52, 54, 200, 400};
    for (int numbered = 0; numbered < 2; numbered++) {
        begin(1);
        pass(100);
        for (int version = 0; version < 7; version++, pass(100)) {
            g_autofree char *name = g_strdup_printf("s%d", numbered ? 100 * version + 100 : 7);
            put(name, version, sizes[version]);
            if (version == 0) {
                pass(100);
                relaunch();
            }
        }
        g_auto(GStrv) sets = g_strsplit(found->str, "]", -1);
        cr_assert_eq(g_strv_length(sets), 6, "%s", found->str);
        cr_assert_null(strstr(found->str, "@2]"));
        cr_assert_eq(rests, 0);
    }
}

Test(finder, a_short_file_of_a_program_that_has_gone_silent_is_never_whole)
{
    begin(4);
    prints = true;
    pass(5);
    put("a", 1, 100);
    pass(10);
    prints = false;
    put("a", 0, 30);
    pass(1000);
    cr_assert_str_eq(found->str, "[a@1]");
}

Test(finder, files_that_were_written_together_must_be_again)
{
    begin(1);
    pass(5);
    put("atoms", 1, 100);
    put("bonds", 1, 100);
    pass(5);
    put("atoms", 2, 100);
    pass(1000);
    put("bonds", 2, 100);
    pass(1);
    cr_assert_str_eq(found->str, "[atoms@1 bonds@1][atoms@2 bonds@2]");
}

Test(finder, a_mesh_that_is_written_once_holds_nothing_up_for_long)
{
    begin(1);
    pass(5);
    put("mesh", 1, 100);
    for (int version = 1; version <= 6; version++, pass(5))
        put("state", version, 100);
    assert_contains(found->str, "[state@5][state@6]");
}

Test(finder, two_names_with_digits_are_told_from_two_ranks)
{
    begin(2);
    for (int version = 1; version <= 8; version++) {
        pass(5);
        look.idle = look.now;
        put(version % 2 ? "r.1" : "r.2", version, 100);
    }
    pass(5);
    assert_contains(found->str, "[r.1@7][r.2@8]");
}

/* Ranks are late by random times, and ftrun is now and then too busy to look at all. */
Test(finder, no_set_with_one_file_a_rank_is_ever_mixed)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(17);
    for (int trial = 0; trial < 60; trial++) {
        int ranks = g_rand_int_range(random, 3, 6);
        bool numbered = trial % 2;
        begin(ranks);
        for (int version = 1; version <= 8; version++) {
            bool is_blind = version > 1 && version < 7 && g_rand_int_range(random, 0, 3) == 0;
            is_blind ? (void)(look.now += 4) : pass(4);
            for (int rank = 0; rank < ranks; rank++) {
                g_autofree char *name =
                    g_strdup_printf("f.%d.%d", numbered ? 100 * version : 100, rank);
                put(name, version, 100);
                double late = g_rand_double_range(random, 0, 1.5);
                is_blind &&g_rand_boolean(random) ? (void)(look.now += late) : pass(late);
            }
        }
        pass(4);
        g_auto(GStrv) sets = g_strsplit(found->str, "]", -1);
        for (char **set = sets; **set; set++) {
            g_auto(GStrv) parts = g_strsplit(*set, "@", -1);
            cr_assert_eq((int)g_strv_length(parts), ranks + 1, "trial %d: %s", trial, found->str);
            for (int rank = 1; rank < ranks; rank++)
                cr_assert_eq(atoi(parts[rank]), atoi(parts[rank + 1]), "trial %d: %s", trial,
                             found->str);
        }
        assert_contains(found->str, "@8]");
    }
}

Test(silence, is_a_hang_only_with_evidence_unless_a_limit_is_given)
{
    struct silence silence = {0};
    struct silence_limits limits = {.start = 60, .deadlock = 300, .sleep = 1800};
    cr_assert(!silence_is_hang(&silence, &limits, 1e6, 4, 4, 0));
    limits.is_regular = true;
    cr_assert(silence_is_hang(&silence, &limits, 301, 4, 4, 0));
    cr_assert(!silence_is_hang(&silence, &limits, 301, 4, 3, 1));
    cr_assert(silence_is_hang(&silence, &limits, 1801, 4, 3, 1));
    cr_assert(!silence_is_hang(&silence, &limits, 1e6, 4, 3, 0));
    silence_break(&silence, 0);
    silence_break(&silence, 100);
    cr_assert(!silence_is_hang(&silence, &limits, 1000, 4, 4, 0));
    limits.timeout = 5;
    cr_assert(!silence_is_hang(&silence, &limits, 106, 4, 0, 0));
    limits.has_started = true;
    cr_assert(silence_is_hang(&silence, &limits, 106, 4, 0, 0));
}

Test(formats, a_manifest_of_version_1_is_read)
{
    json_auto_t *json = json_load_file(SOURCE_DIR "/tests/restart/set-1.json", 0, NULL);
    g_autoptr(set_t) set = set_from_json(json, NULL);
    cr_assert(set && set->number == 2 && set_bytes(set) == 2 * INT64_C(8024));
    json_auto_t *again = set_to_json(set);
    cr_assert(json_equal(json, again));
    json_auto_t *parts = json_pack("{s:I, s:[s], s:i}", "began", (json_int_t)1798568701000000001,
                                   "other_parts", "ckpt.old", "doubt", DOUBT_ORIGIN);
    json_object_update(json, parts);
    g_autoptr(set_t) with_parts = set_from_json(json, NULL), copy = set_copy(with_parts);
    json_auto_t *with_parts_again = set_to_json(copy);
    cr_assert(json_equal(json, with_parts_again));
    json_array_set_new(json_array_get(json_object_get(json, "files"), 0), 4, json_integer(99));
    cr_assert_null(set_from_json(json, NULL));
}
