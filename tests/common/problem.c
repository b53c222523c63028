#include "common/problem.h"
#include "tests/support/process.h"

#include <glib.h>

Test(problem, a_long_sentence_keeps_its_place_its_cause_and_whole_characters)
{
    for (int padding = 0; padding < 3; padding++) {
        g_autoptr(GString) name = g_string_new(NULL);
        for (int i = 0; i < 400; i++)
            g_string_append(name, "€");
        struct problem problem;
        problem_describe(&problem, "%*s%s%*s is not a name", padding, "", name->str, padding, "");
        problem_describe(&problem, "hosts:7: %s", problem.text);
        cr_expect(g_utf8_validate(problem.text, -1, NULL), "%s", problem.text);
        cr_expect(
            g_regex_match_simple("^hosts:7: +€+\\.{3,}€+ +is not a name$", problem.text, 0, 0),
            "%s", problem.text);
    }
}
