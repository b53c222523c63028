#include "common/hostlist.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <glib.h>
#include <stdlib.h>

static const char *expanded(const char *text)
{
    struct problem problem;
    char **names = hostlist_expand(text, NULL, &problem);
    if (!names)
        return format_text("%s", problem.text);
    g_autofree char *joined = g_strjoinv(" ", names);
    free(names);
    return format_text("%s", joined);
}

Test(hostlist, expands_in_the_order_written)
{
    cr_assert_str_eq(expanded("n[01-03,07],login"), "n01 n02 n03 n07 login");
    cr_assert_str_eq(expanded("n[2,1-2]"), "n2 n1 n2");
    cr_assert_str_eq(expanded("n[9-10]:4"), "n9:4 n10:4");
    cr_assert_str_eq(expanded("r[0-1]b[4,6]"), "r0b4 r0b6 r1b4 r1b6");
    cr_assert_str_eq(expanded(" a, n[1, 3 - 4]\r\n\nb,"), "a n1 n3 n4 b");
    cr_assert_str_eq(expanded(""), "");
}

Test(hostlist, names_what_is_wrong)
{
    assert_contains(expanded("a,n[1-3"), "\"n[1-3\": a '[' is never closed");
    assert_contains(expanded("n1]"), "closes nothing");
    assert_contains(expanded("'n[1-4]'"), "quotation mark");
    assert_contains(expanded("n[3-1]"), "backwards");
    assert_contains(expanded("n[]"), "numbers and ranges");
    assert_contains(expanded("n[[1]]"), "numbers and ranges");
    assert_contains(expanded("n\033[1]"), "\"n\": a name holds a control character");
    assert_contains(expanded("n[0-999999999999999999]"), "more than");
    assert_contains(expanded("a[0-9999]b[0-9999]c[0-9999]d[0-9999]e[0-9999]"), "more than");
    assert_contains(expanded(format_text("%0254d[9-10]", 0)), "longer than");
}

static void assert_round_trip(const char *text, const char *expected)
{
    size_t count;
    char **names = hostlist_expand(text, &count, NULL);
    char *folded = hostlist_fold((const char **)names, count);
    if (expected)
        cr_assert_str_eq(folded, expected);
    cr_assert_str_eq(expanded(folded), expanded(text));
    free(folded);
    free(names);
}

Test(hostlist, folds)
{
    assert_round_trip("n01,n02,n03,n04,n07", "n[01-04,07]");
    assert_round_trip("n,n9,n10,n011,m1,m", "n,n[9-10,011],m1,m");
    assert_round_trip("n099,n100,n100,7,8", "n[099-100,100],[7-8]");
    assert_round_trip("", "");
}

Test(hostlist, folding_random_lists_loses_nothing)
{
    g_autoptr(GRand) random = g_rand_new_with_seed(1);
    for (int round = 0; round < 300; round++) {
        g_autoptr(GString) text = g_string_new(NULL);
        for (int i = 0; i < 12; i++)
            g_string_append_printf(text, "%s%0*d,", g_rand_int_range(random, 0, 5) ? "n" : "n1-",
                                   g_rand_int_range(random, 1, 4), g_rand_int_range(random, 8, 12));
        assert_round_trip(text->str, NULL);
    }
}

Test(hostlist, folds_numbers_into_the_room_given)
{
    const int ranks[] = {0, 1, 2, 3, 7, 9, 10, 100};
    char text[32];
    cr_assert_str_eq(hostlist_fold_numbers(ranks, 8, text, sizeof text), "0-3,7,9-10,100");
    cr_assert_str_eq(hostlist_fold_numbers(ranks, 8, text, 12), "0-3,7,...");
    cr_assert_str_eq(hostlist_fold_numbers(ranks, 0, text, 12), "");
}

Test(hostlist, agrees_with_a_table_of_examples)
{
    g_auto(GStrv) rows = g_strsplit(read_text(test_data("topology/hostlists.tsv")), "\n", -1);
    cr_assert_gt(g_strv_length(rows), 10);
    for (char **row = rows + 1; **row; row++) {
        g_auto(GStrv) field = g_strsplit(*row, "\t", -1);
        if (strcmp(field[2], "INVALID") == 0)
            continue;
        size_t count;
        char **names = hostlist_expand(field[0], &count, NULL);
        cr_assert_eq(count, strtoul(field[1], NULL, 10), "%s", field[0]);
        g_autofree char *joined = g_strjoinv(",", names);
        char *gap = strstr(field[2], "...");
        if (gap)
            memset(gap, '*', 3);
        cr_assert(g_pattern_match_simple(field[2], joined), "%s", field[0]);
        free(names);
    }
}
