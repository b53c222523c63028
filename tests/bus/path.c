#include "sidecar/bus/path.h"

#include <criterion/criterion.h>
#include <glib.h>

Test(path, addresses_resolve_against_the_sender)
{
    static const char *const cases[][2] = {
        {".", "/job/a/n1"}, {"..", "/job/a"}, {"../../b//*/", "/job/b/*"},
        {"/", "/job"},      {"/**", "/**"},   {"**", "/job/a/n1/**"},
        {"../../..", NULL}, {"**/n1", NULL},  {"n*", NULL},
        {"", NULL},         {"a b", NULL},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        g_autofree char *resolved = path_resolve("/job/a/n1", cases[index][0]);
        cr_assert(g_strcmp0(resolved, cases[index][1]) == 0, "%s", cases[index][0]);
    }
}

Test(path, matching_goes_by_whole_names)
{
    static const struct {
        const char *address, *place;
        bool matches, reaches, stays;
    } cases[] = {
        {"/job/a", "/job/a", true, true, true},       {"/job/a/n1", "/job/a", false, true, true},
        {"/job/ab", "/job/a", false, false, false},   {"/job/*/n1", "/job/a", false, true, false},
        {"/job/*", "/job/a/n1", false, false, false}, {"/job/**", "/job", true, true, true},
        {"/job/**", "/job/a/n1", true, true, false},  {"/job", "/job/a", false, false, false},
    };
    for (size_t index = 0; index < G_N_ELEMENTS(cases); index++) {
        const char *address = cases[index].address, *place = cases[index].place;
        cr_assert(path_matches(address, place) == cases[index].matches &&
                      path_reaches(address, place) == cases[index].reaches &&
                      path_stays_within(address, place) == cases[index].stays,
                  "%s at %s", address, place);
    }
}
