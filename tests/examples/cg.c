#include "tests/api/job.h"

#include <glib.h>
#include <stdlib.h>

#define BANNER "%%MatrixMarket matrix coordinate real symmetric\n"

/* The seven-point Laplacian on a 4 x 4 x 4 grid. */
static const char *poisson_file(const char *head, const char *entry_format, bool symmetric)
{
    g_autoptr(GString) text = g_string_new(head);
    for (int row = 0; row < 64; row++) {
        g_string_append_printf(text, entry_format, row + 1, row + 1, 6.0);
        for (int stride = 1; stride < 64; stride *= 4) {
            if (row / stride % 4 == 0)
                continue;
            g_string_append_printf(text, entry_format, row + 1, row + 1 - stride, -1.0);
            if (!symmetric)
                g_string_append_printf(text, entry_format, row + 1 - stride, row + 1, -1.0);
        }
    }
    return scratch_write("a.mtx", text->str);
}

static const char *solve(const char *arguments)
{
    struct process job = job_run("-n 3 cg %s", arguments);
    assert_status(job, 0);
    return job_result(&job);
}

Test(cg, finds_the_known_solution_from_any_form_of_the_matrix)
{
    const char *expected = solve("--size 4");
    cr_assert_lt(strtod(strstr(expected, "error ") + 6, NULL), 1e-8, "%s", expected);

    poisson_file(BANNER "64 64 208\n", "%d %d %g\n", true);
    cr_assert_str_eq(solve("--matrix a.mtx"), expected);

    poisson_file("\xef\xbb\xbf%%MATRIXMARKET Matrix Coordinate Real General \r\n% note\r\n\r\n"
                 " 64\t64  352\r\n",
                 " %d\t%d  %E \r\n\r\n", false);
    cr_assert_str_eq(solve("--matrix a.mtx"), expected);
}

Test(cg, runs_with_more_ranks_than_rows)
{
    assert_contains(solve("--size 1"), "1 iterations");
}

Test(cg, refuses_bad_matrices)
{
    static const char *const cases[][2] = {
        {"1 1 1\n", "a.mtx:1: expected a banner"},
        {BANNER "2 3 2\n", "a.mtx:2: the matrix must be square"},
        {BANNER "2 2 2\n1 1 1\n3 1 1\n", "a.mtx:4: the row or the column is outside"},
        {BANNER "2 2 3\n1 1 1\n2 2 1\n", "ends before its last entry"},
        {BANNER "2 2 2\n1 1 1\n2 1 1\n", "not positive in row 2"},
        {BANNER "2 2 3\n1 1 1\n2 2 1\n2 1 -3\n", "not positive definite"},
    };
    for (size_t i = 0; i < G_N_ELEMENTS(cases); i++) {
        scratch_write("a.mtx", cases[i][0]);
        struct process job = job_run("-n 2 cg --matrix a.mtx");
        assert_status(job, 65);
        assert_contains(job.err, cases[i][1]);
    }
}
