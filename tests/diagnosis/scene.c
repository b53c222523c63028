#include "tests/diagnosis/scene.h"

#include <glib.h>
#include <stdio.h>

#define WORKLOAD "workload --steps 19 --bytes 20000"

static bool on_cluster;
static int worker_count;

struct process scene_run(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_autofree char *command = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    return on_cluster ? cluster_run("%s", command) : process_run("%s", command);
}

struct process scene_start(int hosts, int workers, const char *options)
{
    if (hosts && !on_cluster)
        cluster_boot(hosts);
    on_cluster = hosts > 0;
    worker_count = workers;
    remove(scratch_path("events"));
    remove(scratch_path("open-%d", GATE));
    scratch_write("here.log", "");
    for (int host = 1; host <= hosts; host++)
        scratch_write(format_text("n%d.log", host), "");

    const char *command = format_text(FTRUN " -n %d %s %s " WORKLOAD " --gates %d", workers,
                                      hosts ? format_text("--host 'n[1-%d]'", hosts)
                                            : "--store store --kernel-log here.log",
                                      options, GATE);
    struct process job = hosts ? cluster_start("%s", command) : process_start("%s", command);
    process_await(&job, "at gate");
    return job;
}

void scene_finish(struct process *job)
{
    scratch_write(format_text("open-%d", GATE), "");
    process_wait(job);
    assert_status(*job, 0);
    static const char *expected;
    if (!expected) {
        struct process plain = process_run(
            "ftrun -n %d --history off --sensors none --store plain " WORKLOAD, worker_count);
        cr_assert(expected = strstr(plain.out, "result "), "%s", plain.err);
    }
    assert_contains(job->out, expected);
}

void kernel_says(const char *host, const char *line, int times)
{
    FILE *log = fopen(scratch_path("%s.log", host), "a");
    cr_assert(log);
    for (int i = 0; i < times; i++)
        fprintf(log, "%s\n", line);
    fclose(log);
}

static bool fits(const json_t *event, json_t *pattern)
{
    const char *key;
    const json_t *value;
    json_object_foreach (pattern, key, value)
        if (!json_equal(json_object_get(event, key), value))
            return false;
    return true;
}

json_t *find_events(const char *pattern)
{
    g_autofree char *quoted = g_strdelimit(g_strdup(pattern), "'", '"');
    json_auto_t *wanted = json_loads(quoted, 0, NULL);
    cr_assert(wanted, "%s is not JSON", pattern);
    g_auto(GStrv) lines = g_strsplit(read_text(scratch_path("events")), "\n", -1);
    json_t *found = json_array();
    for (char **line = lines; *line; line++) {
        json_auto_t *event = json_loads(*line, 0, NULL);
        if (event && fits(event, wanted))
            json_array_append(found, event);
    }
    return found;
}

json_t *await_event(const char *pattern)
{
    for (double deadline = clock_now() + TEST_DEADLINE;; clock_sleep(0.02)) {
        json_auto_t *found = find_events(pattern);
        if (json_array_size(found))
            return json_incref(json_array_get(found, 0));
        cr_assert(clock_now() < deadline, "no %s in:\n%s", pattern,
                  read_text(scratch_path("events")));
    }
}

const char *member_of(const json_t *object, const char *key)
{
    const json_t *member = json_object_get(object, key);
    if (!member || json_is_string(member))
        return member ? json_string_value(member) : "";
    char *text = json_dumps(member, JSON_ENCODE_ANY | JSON_COMPACT);
    const char *kept = format_text("%s", text);
    free(text);
    return kept;
}
