#include "tests/ftrun/jobs.h"

#include <glib.h>

void open_gate(int step)
{
    scratch_write(format_text("open-%d", step), "");
}

void open_gates(void)
{
    for (int step = 10; step <= 30; step += 10)
        open_gate(step);
}

int count_occurrences(const char *text, const char *part)
{
    int count = 0;
    for (; (text = strstr(text, part)); text++)
        count++;
    return count;
}

static bool is_at_gate(const struct process *job, int step, int times)
{
    const char *out = read_text(job->out_path), *events = read_text(scratch_path("events"));
    int starts = count_occurrences(out, "fresh start") + count_occurrences(out, "resumed at");
    return count_occurrences(out, format_text("at gate %d\n", step)) >= times &&
           strstr(events, format_text("\"step\":%d,\"generation", step)) &&
           count_events("ready") + count_events("recovery") + count_events("resume") >= starts;
}

void await_gate(const struct process *job, int step, int times)
{
    for (double deadline = clock_now() + TEST_DEADLINE; !is_at_gate(job, step, times);
         clock_sleep(0.01))
        cr_assert(clock_now() < deadline, "gate %d is not reached by %s\n%s%s", step, job->command,
                  read_text(job->out_path), read_text(job->err_path));
}

const char *result_without_faults(int ranks)
{
    struct process plain = process_run("ftrun --store plain -n %d workload --steps 40", ranks);
    assert_status(plain, 0);
    assert_contains(plain.out, "result ");
    return strstr(plain.out, "result ");
}

void assert_same_result(struct process *job, int ranks)
{
    open_gates();
    process_wait(job);
    assert_status(*job, 0);
    const char *expected = result_without_faults(ranks);
    assert_contains(job->out, expected);
}

json_t *read_events(const char *name)
{
    json_t *events = json_array();
    g_auto(GStrv) lines = g_strsplit(read_text(scratch_path("events")), "\n", 0);
    for (char **line = lines; line[0] && line[1]; line++) {
        json_auto_t *event = json_loads(*line, 0, NULL);
        const char *found;
        double time;
        cr_assert(json_unpack(event, "{s:s, s:f}", "event", &found, "time", &time) == 0, "%s",
                  *line);
        if (g_str_equal(found, name))
            json_array_append(events, event);
    }
    return events;
}

int count_events(const char *name)
{
    json_auto_t *events = read_events(name);
    return (int)json_array_size(events);
}

const char *event_field(const char *name, int index, const char *key)
{
    json_auto_t *events = read_events(name);
    size_t place = (size_t)(index < 0 ? (int)json_array_size(events) + index : index);
    const json_t *field = json_object_get(json_array_get(events, place), key);
    g_autofree char *text = json_dumps(field, JSON_ENCODE_ANY);
    return format_text("%s", json_is_string(field) ? json_string_value(field) : text ? text : "");
}

/* All that a test starts inherits a variable that names its directory. */
static bool belongs_to_test(const char *pid)
{
    g_autofree char *path = g_strdup_printf("/proc/%s/environ", pid);
    g_autofree char *environment = NULL;
    size_t length;
    const char *mark = format_text("XDG_STATE_HOME=%s/", scratch_dir());
    return g_file_get_contents(path, &environment, &length, NULL) &&
           memmem(environment, length, mark, strlen(mark));
}

const pid_t *find_processes(const char *name)
{
    static pid_t found[256];
    size_t count = 0;
    g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);
    for (const char *pid; (pid = g_dir_read_name(all)) && count + 1 < G_N_ELEMENTS(found);)
        if (atoi(pid) > 0 && belongs_to_test(pid) &&
            (!name ||
             g_str_equal(read_text(format_text("/proc/%s/comm", pid)), format_text("%s\n", name))))
            found[count++] = atoi(pid);
    found[count] = 0;
    return found;
}

void assert_nothing_left(void)
{
    await_condition(*find_processes(NULL) == 0);
    struct process left = process_run("find store run state/ftckpt/jobs -mindepth 1");
    cr_assert_str_empty(left.out);
}

struct process assert_recovers(const char *arguments, const char *rung, const char *message)
{
    remove(scratch_path("events"));
    remove(scratch_path("acted"));
    struct process job = process_run(FTRUN "-n 4 %s", arguments);
    assert_status(job, 0);
    assert_contains(job.out, SUM_OF_FOUR);
    assert_contains(job.err, message);
    cr_assert_str_eq(event_field("recovery", 0, "rung"), rung, "%s", job.err);
    assert_nothing_left();
    return job;
}
