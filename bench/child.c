#include "bench/child.h"

#include "common/clock.h"
#include "sidecar/util/subprocess.h"

#include <signal.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    QUOTED_ERROR_BYTES = 560,
};

static volatile sig_atomic_t interrupted;

static void note_interrupt(int number)
{
    static const char text[] = "\nftbench: stopping after this job; Ctrl-C again stops it now\n";
    interrupted = number;
    (void)!write(STDERR_FILENO, text, sizeof text - 1);
}

static void keep_output(void *argument, const char *bytes, size_t size)
{
    struct child *child = argument;
    if (child->out->len == 0)
        child->seconds_to_output = clock_now() - child->started;
    g_string_append_len(child->out, bytes, (gssize)size);
}

static void keep_errors(void *argument, const char *bytes, size_t size)
{
    struct child *child = argument;
    g_string_append_len(child->err, bytes, (gssize)size);
    if (child->show_errors)
        fwrite(bytes, 1, size, stderr);
}

static const char *last_lines(GString *text)
{
    g_strchomp(text->str);
    size_t length = strlen(text->str);
    if (length <= QUOTED_ERROR_BYTES)
        return text->str;
    const char *tail = text->str + length - QUOTED_ERROR_BYTES;
    return strchr(tail, '\n') ? strchr(tail, '\n') + 1 : tail;
}

static int check_status(struct child *child, int status, int killed_by, struct problem *problem)
{
    g_autofree char *name = g_path_get_basename(child->argv[0]);
    if (interrupted)
        return problem_set(problem, "interrupted");
    if (status == SUBPROCESS_LATE)
        return problem_set(problem,
                           "a job did not end within %.0f s; raise --timeout if it is slow",
                           child->timeout);
    if (status == 0)
        return 0;
    return problem_set(problem, "%s ended with %s %d:\n%s", name, status >= 0 ? "status" : "signal",
                       status >= 0 ? status : killed_by, last_lines(child->err));
}

int child_run(struct child *child, struct problem *problem)
{
    child->out = g_string_new("");
    child->err = g_string_new("");
    if (interrupted)
        return problem_set(problem, "interrupted");

    struct sigaction once = {.sa_handler = note_interrupt, .sa_flags = (int)SA_RESETHAND};
    sigaction(SIGINT, &once, NULL);
    sigaction(SIGTERM, &once, NULL);

    int killed_by = 0;
    struct subprocess_order order = {
        .command = child->argv,
        .environment = child->environment,
        .scope = SUBPROCESS_GRACEFUL,
        .timeout = child->timeout,
        .on_output = keep_output,
        .on_errors = keep_errors,
        .argument = child,
        .killed_by = &killed_by,
    };
    child->started = clock_now();
    struct subprocess *process = subprocess_start(NULL, &order, problem);
    if (!process)
        return -1;
    int status = subprocess_finish(process);
    child->seconds = clock_now() - child->started;
    return check_status(child, status, killed_by, problem);
}
