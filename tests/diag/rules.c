#include "diag/rules.h"
#include "sidecar/util/diag_files.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

static struct rules *load(const char *text)
{
    struct problem problem;
    struct rules *rules = rules_load(scratch_write("r", text), &problem);
    cr_assert(rules, "%s", problem.text);
    return rules;
}

Test(rules, mistakes_are_refused_with_file_and_line)
{
    static const char *const cases[][2] = {
        {"x -> a\na -> b\n\nc -> a\nb -> c\nc -> d", "r:5: this rule closes a cycle: "},
        {"a -> a", "r:1: this rule closes a cycle: a -> a"},
        {"a -> b\na => c", "r:2: expected \"cause -> effect\""},
        {"a - > b", "r:1: expected"},
        {"a --> b", "r:1: \"a -\" is not a name"},
        {"a -> b c", "r:1: \"b c\" is not a name"},
        {"a -> b -> c", "r:1: \"b -> c\" is not a name"},
        {"a ->", "r:1: a name is missing"},
        {"-> b", "r:1: a name is missing"},
        {"# nothing", "holds no rule"},
        {"a -> b\ncause a scope=rack", "r:2: scope=rack: expected component"},
        {"a -> b\ncause a harms=severe", "r:2: \"harms\" is not understood"},
        {"a -> b\ncause a advice=\"x", "r:2: a quotation mark"},
        {"a -> b\ncause b", "r:2: b is declared as a root cause, but a leads to it"},
        {"a -> b\nc -> d\ncause a needs=d", "r:3: a needs d, but does not lead to it"},
        {"a -> b\nsymptom c", "r:2: no rule leads to c"},
        {"a -> b\nsymptom b rate=3/1m", "r:2: counts= and rate= go together"},
        {"a -> probe.p\nprobe p when=tie", "r:2: the probe has no run="},
        {"a -> probe.p\nprobe p run=x at=25:00", "r:2: at=25:00: expected"},
        {"include shipped\ncause mine\nmine -> hw.disk.nvem",
         "r:3: hw.disk.nvem is not declared; did you mean hw.disk.nvme?"},
        {"include missing", "r:1: cannot read"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        struct problem problem;
        cr_assert(!rules_load(scratch_write("r", cases[i][0]), &problem), "%s", cases[i][0]);
        assert_contains(problem.text, cases[i][1]);
    }
}

Test(rules, a_file_may_be_saved_and_typed_in_any_way)
{
    struct rules *rules = load("\xef\xbb\xbf"
                               "cause -> effect# why\r\n\r\n"
                               "\tCAUSE->state ,  other # more\r"
                               "probe\xc2\xa0-> Effect\n");
    cr_expect(rules->edge_count == 4 && rules->all->len == 5);
    cr_expect(rules_find(rules, "effect")->causes->len == 2);
    rules_free(rules);
}

Test(rules, a_site_changes_what_it_includes)
{
    struct rules *rules = load("include shipped\nwindow 30s\nprobe nhc when=job at=03:30\n"
                               "symptom hw.memory.storm rate=5/1m\n");
    const struct probe *nhc = rules_find(rules, "probe.nhc")->probe;
    cr_expect(nhc->occasions == OCCASION_JOB && nhc->at_minute == 210 && nhc->fails_when_late);
    cr_expect(g_file_test(nhc->command[0], G_FILE_TEST_IS_EXECUTABLE));
    cr_expect(rules_find(rules, "hw.memory.storm")->rate.count == 5);
    cr_expect_float_eq(rules->window, 30, 1e-9);
    rules_free(rules);
}

Test(rules, a_chain_of_any_depth_is_walked)
{
    g_autoptr(GString) text = g_string_new(NULL);
    for (int i = 0; i < 100000; i++)
        g_string_append_printf(text, "s%d -> s%d\n", i, i + 1);
    struct rules *rules = load(text->str);
    g_autoptr(GPtrArray) chain =
        rules_chain(rules, rules_find(rules, "s0"), rules_find(rules, "s100000"));
    cr_expect(chain->len == 100001);
    rules_free(rules);
}
