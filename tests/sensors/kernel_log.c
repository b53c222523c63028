#include "sidecar/modules/sensors/kernel_log.h"
#include "tests/sensors/recording.h"

#include <event2/event.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

static struct event_base *base;
static const char *heard = "";

static void on_line(void *arg, const char *line, bool forgeable)
{
    (void)arg;
    heard = format_text("%s%s%.20s|", heard, forgeable ? "?" : "", line);
}

static void on_overrun(void *arg, uint64_t lost)
{
    (void)arg;
    heard = format_text("%slost %d|", heard, (int)lost);
}

static void on_status(void *arg, const char *reason)
{
    (void)arg;
    heard = format_text("%s%s|", heard, reason ? "absent" : "open");
}

static void follow(void)
{
    base = event_base_new();
    kernel_log_follow(base, scratch_path("log"), true,
                      (struct kernel_log_handlers){on_line, on_overrun, on_status, NULL});
}

static void append(const char *name, const char *text)
{
    umask(022);
    FILE *file = fopen(scratch_path("%s", name), "a");
    fputs(text, file);
    fclose(file);
}

static void expect(const char *text)
{
    await_condition(event_base_loop(base, EVLOOP_NONBLOCK) >= 0 && strlen(heard) >= strlen(text));
    cr_assert_str_eq(heard, text);
    heard = "";
}

Test(kernel_log, follows_a_file_through_rotation_and_truncation)
{
    append("log", "history\n");
    follow();
    append("log", "one\r\ntw");
    expect("open|one|");
    append("log", "o\n");
    rename(scratch_path("log"), scratch_path("log.1"));
    append("log.1", "late\n");
    append("log", "in the new file\n");
    expect("two|late|in the new file|");
    cr_assert_eq(truncate(scratch_path("log"), 0), 0);
    append("log", "again\n");
    expect("again|");
}

Test(kernel_log, waits_for_a_file_and_distrusts_one_that_anybody_can_write)
{
    follow();
    append("new", "first\n");
    chmod(scratch_path("new"), 0666);
    rename(scratch_path("new"), scratch_path("log"));
    expect("absent|open|?first|");
}

Test(kernel_log, a_pipe_outlasts_its_writers_and_gaps_are_counted)
{
    mkfifo(scratch_path("log"), 0600);
    follow();
    append("log", "6,10,1,-;a\n6,11,2,-;b\n");
    expect("open|6,10,1,-;a|6,11,2,-;b|");
    append("log", format_text("6,40,3,-;c\n%030000d\nlast\n", 0));
    expect("lost 28|6,40,3,-;c|00000000000000000000|last|");
}
