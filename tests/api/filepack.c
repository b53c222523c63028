#include "libftckpt/api/filepack.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <sys/stat.h>

/* Version 1, little-endian: a directory, a small file in it, and a file of 1 MiB. */
static const char sample[] = "\1\0\0\0"
                             "\xc0\x41\0\0\1\0\0\0\0\0\0\0\0\0\0\0d"
                             "\xa0\x81\0\0\3\0\0\0\2\0\0\0\0\0\0\0d/shi"
                             "\x80\x81\0\0\1\0\0\0\0\0\x10\0\0\0\0\0l";
static char large_content[FILEPACK_LARGE + 1];

static const void *give_large(size_t number, size_t bytes)
{
    cr_assert(number == 0 && bytes == FILEPACK_LARGE);
    return memset(large_content, 'x', bytes);
}

static int unpack(const void *index, size_t bytes, struct problem *problem)
{
    remove_tree(scratch_path("out"));
    cr_assert(mkdir(scratch_path("out"), 0700) == 0);
    return filepack_unpack((struct cursor){index, bytes}, give_large, scratch_path("out"), problem);
}

Test(filepack, version_1_is_read_and_written)
{
    struct problem problem;
    cr_assert(unpack(sample, sizeof sample - 1, &problem) == 0, "%s", problem.text);
    cr_assert_str_eq(read_text(scratch_path("out/d/s")), "hi");
    cr_assert(strcmp(read_text(scratch_path("out/l")), large_content) == 0);

    struct filepack filepack;
    cr_assert(filepack_pack(&filepack, scratch_path("out"), &problem) == 0, "%s", problem.text);
    cr_assert(filepack.index.size == sizeof sample - 1 && filepack.large_count == 1);
    cr_assert(memcmp(filepack.index.data, sample, filepack.index.size) == 0);
    cr_assert(memcmp(filepack.large[0].data, large_content, FILEPACK_LARGE) == 0);
    filepack_close(&filepack);
}

Test(filepack, an_index_cut_inside_an_entry_is_refused)
{
    for (size_t bytes = 0; bytes < sizeof sample - 1; bytes++) {
        bool between_entries = bytes == 4 || bytes == 21 || bytes == 42;
        cr_assert_eq(unpack(sample, bytes, NULL), between_entries ? 0 : -1, "at %zu", bytes);
    }
}

Test(filepack, a_later_version_is_refused)
{
    struct problem problem;
    cr_assert(unpack("\2\0\0\0", 4, &problem) < 0);
    assert_contains(problem.text, "format 2");
}

Test(filepack, names_stay_inside_the_directory)
{
    static const char *const safe[] = {".", "a/b", "a..b", "...", "..a/b..", "a/./b"};
    static const char *const unsafe[] = {"", "/a", "..", "../a", "a/..", "a/../b"};
    for (size_t i = 0; i < sizeof safe / sizeof *safe; i++) {
        cr_expect(filepack_name_is_safe(safe[i]), "%s", safe[i]);
        cr_expect(!filepack_name_is_safe(unsafe[i]), "%s", unsafe[i]);
    }
}
