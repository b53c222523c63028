#include "diag/text.h"
#include "sidecar/util/text_file.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

static char *read_bytes(const char *bytes, gssize size, struct problem *problem)
{
    cr_assert(g_file_set_contents(scratch_path("f"), bytes, size, NULL));
    return text_read_file(scratch_path("f"), problem);
}

Test(text, utf16_is_read_and_binary_or_endless_input_is_refused)
{
    struct problem problem;
    g_autofree char *text = read_bytes("\xff\xfe"
                                       "a\0\r\0\n\0\xe9\0",
                                       10, &problem);
    cr_expect_str_eq(text, "a\n\xc3\xa9");
    cr_expect(!read_bytes("a\0b", 3, &problem));
    assert_contains(problem.text, "is not a text file");
    cr_expect(!read_bytes("\xff\xfe\0\0a\0\0\0", 8, &problem), "UTF-32 is not an empty text");
    cr_expect(!text_read_file("/dev/zero", &problem));
    assert_contains(problem.text, "over the limit");
    cr_expect(!text_read_file(scratch_dir(), &problem));
}

Test(text, nothing_printable_can_steer_a_terminal)
{
    char text[] = "\033[2J\xc2\x9b\xe2\x80\xae\xc3\xa9\n\xff\xe2\x82";
    cr_expect_str_eq(text_make_printable(text), " [2J     \xc3\xa9 ???");
}
