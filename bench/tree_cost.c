/* The real programs: what they cost when idle, and whether load alone can fool them. */
#include "bench/tree.h"
#include "common/clock.h"
#include "sidecar/util/shipped.h"

#include <signal.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    SATURATED_NODES = 8,
    SPINNERS_PER_CORE = 4,
};

static const double START_SECONDS = 60, SETTLE_SECONDS = 2;

static char *read_proc(pid_t pid, const char *name)
{
    g_autofree char *path = g_strdup_printf("/proc/%d/%s", (int)pid, name);
    char *text;
    return g_file_get_contents(path, &text, NULL, NULL) ? text : g_strdup("");
}

static double number_after(const char *text, const char *label)
{
    const char *found = strstr(text, label);
    return found ? g_ascii_strtod(found + strlen(label), NULL) : 0;
}

static bool descends_from(pid_t pid, pid_t ancestor)
{
    while (pid > 1 && pid != ancestor) {
        g_autofree char *status = read_proc(pid, "status");
        pid = (pid_t)number_after(status, "\nPPid:");
    }
    return pid == ancestor;
}

static pid_t find_descendant(pid_t ancestor, const char *program)
{
    g_autoptr(GDir) all = g_dir_open("/proc", 0, NULL);
    for (const char *entry; all && (entry = g_dir_read_name(all));) {
        pid_t pid = (pid_t)g_ascii_strtoll(entry, NULL, 10);
        g_autofree char *name = g_strchomp(read_proc(pid, "comm"));
        if (strcmp(name, program) == 0 && descends_from(pid, ancestor))
            return pid;
    }
    return 0;
}

static double processor_seconds(pid_t pid)
{
    clockid_t clock;
    struct timespec used = {0};
    if (clock_getcpuclockid(pid, &clock) == 0)
        clock_gettime(clock, &used);
    return (double)used.tv_sec + (double)used.tv_nsec * 1e-9;
}

static int watch_idle_job(struct table *table, pid_t launcher, double seconds,
                          struct problem *problem)
{
    static const char *const programs[] = {"ftckpt-sidecar", "ftckptd"};
    for (double end = clock_now() + START_SECONDS; !find_descendant(launcher, programs[0]);
         clock_sleep(0.05))
        if (clock_now() > end || waitpid(launcher, NULL, WNOHANG) != 0)
            return problem_set(problem, "ftrun did not start an idle job");
    clock_sleep(SETTLE_SECONDS);
    pid_t pids[G_N_ELEMENTS(programs)];
    double before[G_N_ELEMENTS(programs)];
    for (size_t index = 0; index < G_N_ELEMENTS(programs); index++) {
        pids[index] = find_descendant(launcher, programs[index]);
        before[index] = processor_seconds(pids[index]);
    }
    clock_sleep(seconds);
    for (size_t index = 0; index < G_N_ELEMENTS(programs); index++) {
        double used = processor_seconds(pids[index]) - before[index];
        g_autofree char *memory = read_proc(pids[index], "smaps_rollup");
        if (!*memory)
            return problem_set(problem, "%s did not last through the measurement", programs[index]);
        double private =
            number_after(memory, "Private_Clean:") + number_after(memory, "Private_Dirty:");
        table_row(table, "{s:s, s:f, s:f, s:f}", "program", programs[index], "core_percent",
                  100 * used / seconds, "private_mib", private / 1024, "resident_mib",
                  number_after(memory, "Rss:") / 1024);
    }
    return 0;
}

int bench_tree_idle(struct report *report, double seconds, struct problem *problem)
{
    static const struct column columns[] = {
        {"program", "program", 0},
        {"core_percent", "% of a core", 3},
        {"private_mib", "private MiB", 2},
        {"resident_mib", "resident MiB", 2},
        {0},
    };
    progress_show(0, 1, "an idle job");
    g_autofree char *ftrun = sibling_program("ftrun");
    g_autofree char *length = g_strdup_printf("%d", (int)(seconds + 2 * SETTLE_SECONDS + 1));
    char *command[] = {ftrun, "-n", "2", "--", "sleep", length, NULL};
    GPid launcher;
    g_autoptr(GError) error = NULL;
    if (!g_spawn_async(NULL, command, NULL, G_SPAWN_DO_NOT_REAP_CHILD | G_SPAWN_STDERR_TO_DEV_NULL,
                       NULL, NULL, &launcher, &error))
        return problem_set(problem, "%s", error->message);
    struct table *table =
        report_table(report, "idle", columns, "Beside two ranks that sleep, over %g s", seconds);
    int result = watch_idle_job(table, launcher, seconds, problem);
    waitpid(launcher, NULL, 0);
    return result;
}

static pid_t start_spinner(void)
{
    pid_t pid = fork();
    if (pid == 0) {
        prctl(PR_SET_PDEATHSIG, SIGKILL);
        for (volatile unsigned turns = 0;; turns++)
            continue;
    }
    return pid;
}

int bench_tree_saturated(struct report *report, double seconds, struct problem *problem)
{
    static const struct column columns[] = {
        {"nodes", "daemons", 0},
        {"spinners", "busy processes", 0},
        {"seconds", "seconds", 0},
        {"false_verdicts", "false verdicts", 0},
        {0},
    };
    guint count = SPINNERS_PER_CORE * g_get_num_processors();
    pid_t *spinners = g_new0(pid_t, count);
    for (guint index = 0; index < count; index++)
        spinners[index] = start_spinner();
    struct bench_root root = {0};
    int result = bench_root_start(&root, SATURATED_NODES, 3, problem);
    for (int done = 0; result == 0 && done < seconds; done++) {
        progress_show(done, (int)seconds, "%d false verdicts", root.verdicts);
        bench_root_run(&root, MIN(seconds - done, 1));
    }
    for (guint index = 0; index < count; index++)
        if (spinners[index] > 0 && kill(spinners[index], SIGKILL) == 0)
            waitpid(spinners[index], NULL, 0);
    g_free(spinners);
    bench_root_stop(&root);
    if (result < 0)
        return -1;
    struct table *table =
        report_table(report, "saturated", columns, "With every core busy, at the default timeouts");
    table_row(table, "{s:i, s:i, s:f, s:i}", "nodes", SATURATED_NODES, "spinners", (int)count,
              "seconds", seconds, "false_verdicts", root.verdicts);
    if (root.verdicts)
        table_note(table, "The first: %s", root.first_verdict.text);
    return 0;
}
