/* Directories and links that another user put where ours would go. It takes root to make them. */
#include "libftckpt/store/store.h"
#include "tests/limits/cap.h"
#include "tests/support/process.h"
#include "tests/support/scratch.h"

#include <unistd.h>

static void prepare(void)
{
    struct process setup =
        process_run("sh -ec 'mkdir mine theirs store; ln -s mine their-link; ln -s theirs my-link; "
                    "ln -s ../mine store/sim; chown -h 12345 theirs their-link store/sim'");
    if (setup.status != 0 && geteuid() != 0)
        cr_skip_test("only root can give a file to another user");
    assert_status(setup, 0);
}

static void assert_untouched(void)
{
    cr_assert(rmdir(scratch_path("mine")) == 0 && rmdir(scratch_path("theirs")) == 0);
}

static const char *const planted[] = {"theirs", "their-link", "their-link/", "my-link"};

Test(directories, a_store_or_durable_directory_is_refused)
{
    prepare();
    for (size_t i = 0; i < sizeof planted / sizeof *planted; i++) {
        struct problem problem;
        cr_assert_eq(store_prepare(scratch_path("%s", planted[i]), "sim", &problem), -1);
        assert_contains(problem.text, "belongs to another user");
    }
    assert_refused("ftrun -n 1 --store their-link true", "belongs to another user");
    assert_refused("ftrun -n 1 --job sim --store store true", "belongs to another user");
    assert_refused("ftrun -n 1 --job sim --store new --durable their-link true",
                   "belongs to another user");
    assert_untouched();
}

Test(directories, a_socket_directory_is_refused)
{
    prepare();
    for (size_t i = 0; i < sizeof planted / sizeof *planted; i++)
        assert_refused(format_text("env FTCKPT_RUN_DIR=%s ftrun -n 1 --store new true", planted[i]),
                       "is refused for sockets");
    assert_untouched();
}
