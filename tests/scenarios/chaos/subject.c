#include "tests/scenarios/chaos/subject.h"

#include "tests/support/cluster.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    STEPS_TO_HEAL = 7, /* three checkpoints, even for a rank that was a step ahead */
    ACCOUNT_BYTES = 4000
};

struct subject subject;

static GString *story;
static GHashTable *counts, *fixtures, *segments;
static FILE *events;
static int64_t checkpoint_step;
static bool may_start_afresh;

static const char *tail(const char *text)
{
    return text + MAX(strlen(text), ACCOUNT_BYTES) - ACCOUNT_BYTES;
}

const char *subject_account(void)
{
    return format_text("%s\nfaults:%s\n%s%s", subject.ftrun.command, tail(story->str),
                       tail(read_text(subject.ftrun.out_path)),
                       tail(read_text(subject.ftrun.err_path)));
}

/* Not cr_log_warn, after which Criterion exits with 1. */
void subject_remark_on_relaunch(void)
{
    g_printerr("spares were left, and the job was relaunched\n%s\n", subject_account());
}

void subject_note(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    g_string_append_c(story, ' ');
    g_string_append_vprintf(story, format, arguments);
    va_end(arguments);
}

static void count(const char *name)
{
    int before = GPOINTER_TO_INT(g_hash_table_lookup(counts, name));
    g_hash_table_insert(counts, g_strdup(name), GINT_TO_POINTER(before + 1));
}

static void hear(const json_t *event)
{
    const char *name = json_string_value(json_object_get(event, "event"));
    const char *rung = json_string_value(json_object_get(event, "rung"));
    int64_t step = json_integer_value(json_object_get(event, "step"));
    subject_assert(name, "an event has no name");
    count(name);
    if (rung)
        count(rung);
    if (g_str_equal(name, "checkpoint"))
        checkpoint_step = step;
    else if (g_str_equal(name, "flush"))
        subject.flushed_step = step;
    else if (g_str_equal(name, "protection"))
        subject.tolerance = (int)json_integer_value(json_object_get(event, "losses"));
    else if (rung || g_str_equal(name, "resume") || g_str_equal(name, "ready"))
        subject_assert(step >= subject.floor ||
                           (subject_has(HABIT_SESSIONS) && step < WORKLOAD_EARLIER_STEPS),
                       format_text("step %jd was committed, and the job went back to %jd",
                                   (intmax_t)subject.floor, (intmax_t)step));
}

static void follow_events(void)
{
    static char *line;
    static size_t size;
    clearerr(events);
    for (ssize_t length; (length = getline(&line, &size, events)) > 0;) {
        if (line[length - 1] != '\n') {
            fseek(events, -length, SEEK_CUR);
            return;
        }
        json_auto_t *event = json_loads(line, 0, NULL);
        hear(event);
    }
}

int subject_count(const char *event)
{
    follow_events();
    return GPOINTER_TO_INT(g_hash_table_lookup(counts, event));
}

void subject_prepare(void)
{
    census_begin();
    story = g_string_new("");
    counts = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    fixtures = g_hash_table_new(NULL, NULL);
    segments = g_hash_table_new_full(g_str_hash, g_str_equal, g_free, NULL);
    events = fopen(scratch_write("events", ""), "re");
    subject.store = subject.hosts ? "/dev/shm/store" : scratch_path("store");
    if (subject.hosts) {
        cluster_boot(subject.hosts);
        struct process mounts = cluster_run(
            "sh -ec 'for i in $(seq %d); do nscluster ssh n$i \"echo $i >/var/tmp/host; mkdir $0; "
            "mount -t tmpfs -o size=128m,mode=700 tmpfs $0\"; done' %s",
            subject.hosts, subject.store);
        assert_status(mounts, 0);
    }
    g_autoptr(GArray) census = census_take();
    census_each (resident, census)
        g_hash_table_add(fixtures, GINT_TO_POINTER(resident->pid));
}

const char *subject_habits(void)
{
    const char *names = "";
    for (int habit = 0; habit < HABITS; habit++)
        if (subject_has(habit))
            names = format_text("%s%s%s", names, *names ? "," : "", workload_habit_name(habit));
    return names;
}

void subject_launch(void)
{
    /* It hides how the rank ended, as a script does that tidies up afterwards. */
    const char *wrapper = subject_has(HABIT_WRAPPER)
                              ? format_text("sh %s ", scratch_write("wrapper", "\"$@\"\ntrue\n"))
                              : "";
    const char *bin = subject.has_crash_points ? BUILD_DIR "/tests/scenarios/chaos/bin/" : "";
    const char *command = format_text(
        "%sftrun --job j --events events --store %s --interval 2steps "
        "--repair-timeout 10s --max-restarts 10 -n %d %s %s%sworkload --until-stop --habits=%s %s",
        bin, subject.store, subject.ranks, subject.options, wrapper, bin, subject_habits(),
        subject.arguments);
    may_start_afresh = subject.floor == 0;
    unlink(scratch_path("stop"));
    subject.ftrun = (subject.hosts ? cluster_start : process_start)(
        "env OMP_WAIT_POLICY=passive CRASH_POINT_DIR=$PWD %s", command);
}

void subject_pause(double deadline, const char *awaited)
{
    siginfo_t child = {0};
    waitid(P_PID, (id_t)subject.ftrun.pid, &child, WEXITED | WNOHANG | WNOWAIT);
    subject_assert(child.si_pid == 0, "the job did not survive");
    subject_assert(clock_now() < deadline, format_text("timed out waiting for %s", awaited));
    clock_sleep(0.002);
}

/* What MPICH leaves when it is killed before the ranks have first met in the library. */
#define EARLY_LEFTOVER "mpich_shm_"

/* On this host, only the maps tell MPI's shared memory from that of other jobs. */
static void note_segments(const struct resident *rank)
{
    g_autofree char *maps = census_read(rank->pid, "maps");
    for (const char *path = maps; (path = strstr(path, "/dev/shm/")); path++)
        if (rank->phase != PHASE_RECOVERING || !g_str_has_prefix(path, "/dev/shm/" EARLY_LEFTOVER))
            g_hash_table_add(segments, g_strndup(path, strcspn(path, " \n")));
}

void subject_mark(void)
{
    g_autoptr(GArray) census = census_take();
    int64_t committed = INT64_MAX;
    int workers = 0;
    follow_events();
    subject.highest_step = MAX(subject.highest_step, checkpoint_step);
    census_each (resident, census) {
        if (resident->rank < 0 || resident->rank >= subject.ranks)
            continue;
        subject.highest_step = MAX(subject.highest_step, resident->step);
        committed = MIN(committed, resident->committed_step);
        if (workers++ == 0 && !subject.hosts)
            note_segments(resident);
    }
    if (workers == subject.ranks)
        subject.floor = MAX(subject.floor, committed);
}

bool subject_is_healthy(void)
{
    follow_events();
    return checkpoint_step >= subject.highest_step + STEPS_TO_HEAL;
}

void subject_await_health(void)
{
    subject_mark();
    subject_await(subject_is_healthy());
}

bool subject_is_fixture(pid_t pid)
{
    return g_hash_table_contains(fixtures, GINT_TO_POINTER(pid));
}

static const char *find_straggler(void)
{
    g_autoptr(GArray) census = census_take();
    census_each (resident, census)
        if (!subject_is_fixture(resident->pid))
            return format_text("%s is left running", resident->name);
    return NULL;
}

void subject_await_end(void)
{
    process_wait(&subject.ftrun);
    follow_events();
    subject_assert(!strstr(subject.ftrun.out, "WRONG"), "wrong bytes were restored");
    /* The events of earlier sessions, which do go back, would hide this. */
    subject_assert(!subject_has(HABIT_SESSIONS) ||
                       count_of(subject.ftrun.out, "fresh start") <= may_start_afresh,
                   "the last session started over");
    double deadline = clock_now() + TEST_DEADLINE;
    for (const char *straggler; (straggler = find_straggler()); clock_sleep(0.02))
        subject_assert(clock_now() < deadline, straggler);
}

static void assert_no_memory_is_left(void)
{
    for (int host = 1; host <= subject.hosts; host++) {
        if (subject.lost_hosts >> host & 1)
            continue;
        struct process files = cluster_run(
            "nscluster ssh n%d find /dev/shm -type f ! -name '" EARLY_LEFTOVER "*'", host);
        subject_assert(files.status == 0 && !*files.out,
                       format_text("left on n%d: %s%s", host, files.out, files.err));
    }
    GHashTableIter iterator;
    g_hash_table_iter_init(&iterator, segments);
    for (void *path; g_hash_table_iter_next(&iterator, &path, NULL);)
        subject_assert(access(path, F_OK) != 0, format_text("%s is left", (char *)path));
    subject_assert(access(scratch_path("store/j"), F_OK) != 0, "the store is left");
    subject_assert(access(scratch_path("durable/j"), F_OK) != 0, "durable copies are left");
}

static void assert_series(const char *name, int steps)
{
    g_autoptr(GString) expected = g_string_new("");
    uint64_t chain = 0;
    for (uint64_t i = 0; subject_has(HABIT_SESSIONS) && i < WORKLOAD_EARLIER_SESSIONS; i++)
        for (int64_t step = 0; step < WORKLOAD_EARLIER_STEPS; step++)
            g_string_append_printf(expected, WORKLOAD_LINE, step, i);
    for (int step = 0; step < steps; step++) {
        g_string_append_printf(expected, WORKLOAD_LINE, (int64_t)step, chain);
        chain = workload_advance(chain, subject.ranks, step);
    }
    g_autofree char *found = NULL;
    size_t bytes = 0, same = 0;
    subject_assert(g_file_get_contents(scratch_path("%s", name), &found, &bytes, NULL), name);
    while (same < MIN(bytes, expected->len) && found[same] == expected->str[same])
        same++;
    subject_assert(same == bytes && same == expected->len,
                   format_text("%s has %zu bytes for %zu, and is wrong from byte %zu: %.100s", name,
                               bytes, expected->len, same, found + same));
}

void subject_finish(void)
{
    scratch_write("stop", "");
    subject_await_end();
    const char *end = g_strrstr(subject.ftrun.err, "ended at step ");
    subject_assert(subject.ftrun.status == 0 && end, "the job did not finish");
    int steps = atoi(end + strlen("ended at step "));
    assert_result(subject.ftrun, subject.ranks, steps);
    if (subject_has(HABIT_SERIES))
        assert_series("series", steps);
    if (subject_has(HABIT_OWN_SERIES))
        assert_series("own-series", steps);
    assert_no_memory_is_left();
    subject.floor = subject.highest_step = subject.flushed_step = checkpoint_step = 0;
}

int subject_setting(const char *name, int fallback)
{
    return getenv(name) ? atoi(getenv(name)) : fallback;
}

void subject_tally(const char *format, ...)
{
    FILE *file = getenv("CHAOS_TALLY") ? fopen(getenv("CHAOS_TALLY"), "ae") : NULL;
    if (!file)
        return;
    va_list arguments;
    va_start(arguments, format);
    vfprintf(file, format, arguments);
    va_end(arguments);
    fputc('\n', file);
    fclose(file);
}
