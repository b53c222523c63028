#include "sidecar/util/subprocess.h"

#include <criterion/criterion.h>
#include <glib.h>
#include <signal.h>

static int run_shell(struct subprocess_order order, const char *line, char **output, char **errors)
{
    order.command = (char *[]){(char *)"sh", (char *)"-c", (char *)line, NULL};
    return subprocess_run(order, output, errors, NULL);
}

Test(subprocess, gives_the_input_and_keeps_the_streams_apart)
{
    g_autofree char *output = NULL, *errors = NULL;
    struct subprocess_order order = {.input = "in", .timeout = INFINITY};
    cr_assert_eq(run_shell(order, "cat; printf no >&2; exit 3", &output, &errors), 3);
    cr_assert_str_eq(output, "in");
    cr_assert_str_eq(errors, "no");
}

Test(subprocess, names_the_signal_and_does_not_wait_for_a_grandchild, .timeout = 60)
{
    g_autofree char *output = NULL, *errors = NULL;
    int number = 0;
    struct subprocess_order order = {.killed_by = &number, .timeout = INFINITY};
    cr_assert_eq(run_shell(order, "sleep 100 & kill $$", &output, &errors), SUBPROCESS_KILLED);
    cr_assert_eq(number, SIGTERM);
}

Test(subprocess, a_graceful_child_may_tidy_up_when_it_is_late)
{
    g_autofree char *output = NULL, *errors = NULL;
    struct subprocess_order order = {.scope = SUBPROCESS_GRACEFUL, .timeout = 1};
    const char *line = "trap 'printf tidy; exit' TERM; while :; do sleep 0.1; done";
    cr_assert_eq(run_shell(order, line, &output, &errors), SUBPROCESS_LATE);
    cr_assert_str_eq(output, "tidy");
}
