/*
 * Bursts of random faults at random instants, against jobs that check their own bytes. A seed fixes
 * the job and its faults. CHAOS_SEED is the first, CHAOS_JOBS how many, and CHAOS_TALLY a file that
 * gets a line of counts from each.
 */
#include "tests/scenarios/chaos/draw.h"
#include "tests/scenarios/library/jobs.h"
#include "tests/support/cluster.h"

#include <criterion/parameterized.h>
#include <glob.h>
#include <signal.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

static struct chaos_job job;
static struct process ftrun;
static guint32 seed;
static int faults, hosts_lost;
static GString *story;

static const char *account(void)
{
    return format_text("CHAOS_SEED=%u\n%s\nfaults:%s\n%s%s", seed, job.command, story->str,
                       read_text(ftrun.out_path), read_text(ftrun.err_path));
}

static int count_events(const char *part)
{
    g_autofree char *events = NULL;
    return g_file_get_contents(scratch_path("events"), &events, NULL, NULL) ? count_of(events, part)
                                                                            : 0;
}

static bool has_ended(void)
{
    siginfo_t child = {0};
    return waitid(P_PID, (id_t)ftrun.pid, &child, WEXITED | WNOHANG | WNOWAIT) == 0 && child.si_pid;
}

static void wait_a_little(double deadline)
{
    cr_assert(!has_ended(), "the job did not survive\n%s", account());
    cr_assert(clock_now() < deadline, "the job hangs\n%s", account());
    clock_sleep(0.01);
}

static void await_events(const char *part, int count)
{
    for (double deadline = clock_now() + TEST_DEADLINE; count_events(part) < count;)
        wait_a_little(deadline);
}

/* Both slots have been written again, so no earlier harm is left. */
static void await_health(void)
{
    const char *checkpoint = "\"event\":\"checkpoint\"";
    glob_t orders = {0};
    for (double deadline = clock_now() + TEST_DEADLINE;
         glob(scratch_path("[dfkl]*-[0-9]*"), 0, NULL, &orders) == 0; globfree(&orders))
        wait_a_little(deadline);
    for (int faults_seen = -1; faults_seen != count_events("\"event\":\"fault\"");) {
        faults_seen = count_events("\"event\":\"fault\"");
        await_events(checkpoint, count_events(checkpoint) + 3);
    }
}

static void start(void)
{
    ftrun = job.hosts ? cluster_start("%s", job.command) : process_start("%s", job.command);
    await_health();
}

static void note(const char *fault)
{
    g_string_append_printf(story, " %s", fault);
    faults++;
}

static void order(const char *act, int rank)
{
    note(format_text("%s-%d", act, rank));
    scratch_write(format_text("%s-%d", act, rank), "");
}

/* The second and third come soon enough to land inside the recovery from the first. */
static void strike_ranks(void)
{
    int harm = 0, first = chaos_below(&job, job.ranks), count = chaos_below(&job, 3) ? 1 : 2;
    if (!job.lean && chaos_below(&job, 4) == 0) {
        order("flip", (first + 2) % job.ranks);
        harm++;
    }
    for (int i = 0; i < count; i++) {
        bool loses = chaos_below(&job, 3) && harm++ < job.tolerance;
        order(loses ? "lose" : "kill", (first + i) % job.ranks);
        clock_sleep(g_rand_double(job.random) * (job.has_spares ? 0.04 : 0.4));
    }
}

static void freeze_rank(void)
{
    order("freeze", chaos_below(&job, job.ranks));
}

static void fill_store(void)
{
    int rank = chaos_below(&job, job.ranks);
    order("fill", rank);
    clock_sleep(0.15);
    scratch_write(format_text("drain-%d", rank), "");
}

static void kill_launcher(void)
{
    note("ftrun");
    if (job.hosts)
        cluster_signal(&ftrun, SIGKILL);
    else
        kill(ftrun.pid, SIGKILL);
    process_wait(&ftrun);
    cr_assert(!strstr(ftrun.out, "WRONG"), "%s", account());
    if (job.hosts)
        await_condition(cluster_is_idle());
    start();
    cr_assert(!strstr(read_text(ftrun.out_path), "fresh start"), "%s", account());
}

/* Each host is struck once at most, and those of the first launch are still in use. */
static void lose_host(void)
{
    int host = 1 + hosts_lost++;
    bool cut = chaos_below(&job, 3) == 0;
    note(format_text("%s-n%d", cut ? "cut" : "crash", host));
    cluster_do("%s n%d", cut ? "cut" : "kill", host);
    await_events("\"event\":\"recovery\"", count_events("\"event\":\"recovery\"") + cut);
}

static void kill_daemon(void)
{
    const char *host = format_text("n%d", job.hosts);
    note(format_text("ftckptd-%s", host));
    g_auto(GStrv) pids = g_strsplit(cluster_pids(host, "ftckptd"), "\n", 2);
    if (pids[0] && *pids[0])
        cluster_run("nscluster ssh %s kill -9 %s", host, pids[0]);
}

static void strike(void)
{
    int lot = chaos_below(&job, 24);
    clock_sleep(g_rand_double(job.random) * 0.02);
    g_string_append(story, " |");
    if (lot == 0)
        freeze_rank();
    else if (lot == 1 && hosts_lost == 0)
        kill_launcher();
    else if (lot < 6 && job.grows)
        fill_store();
    else if (lot >= 16 && job.hosts && hosts_lost < CHAOS_SPARE_HOSTS)
        lose_host();
    else if (lot >= 13 && job.hosts)
        kill_daemon();
    else
        strike_ranks();
    await_health();
}

/* With the ranks held still, so that no repair comes between the losses. */
static void lose_everything(void)
{
    note("all-stores");
    for (int rank = 1; rank < job.ranks; rank++)
        scratch_write(format_text("freeze-%d", rank), "");
    for (int rank = 1; rank < job.ranks; rank++)
        await_condition(access(scratch_path("freeze-%d", rank), F_OK) != 0);
    for (int rank = 0; rank < job.ranks; rank++)
        remove_tree(scratch_path("store/j/rank-%d", rank));
    process_wait(&ftrun);
    cr_assert(ftrun.status == 69 && strstr(ftrun.err, "is lost or damaged"), "%s", account());
}

static void finish(void)
{
    scratch_write("stop", "");
    process_wait(&ftrun);
    const char *end = g_strrstr(ftrun.err, "ended at step ");
    cr_assert(ftrun.status == 0 && end, "status %d\n%s", ftrun.status, account());
    assert_result(ftrun, job.ranks, (int)strtol(end + strlen("ended at step "), NULL, 10));
    cr_assert(access(scratch_path("store/j"), F_OK) != 0, "the store is left\n%s", account());
}

static void assert_nothing_is_left(void)
{
    if (job.hosts) {
        await_condition(cluster_is_idle());
        for (int host = hosts_lost + 1; host <= job.hosts + CHAOS_SPARE_HOSTS; host++)
            cr_assert_str_empty(cluster_run("nscluster ssh n%d find /dev/shm -type f", host).out,
                                "memory is left on n%d\n%s", host, account());
    } else {
        const char *others =
            format_text("sh -c 'cd /; ls -l /proc/[0-9]*/cwd | grep %s$'", scratch_dir());
        await_condition(process_run("%s", others).status != 0);
    }
}

static void tally(void)
{
    FILE *file = getenv("CHAOS_TALLY") ? fopen(getenv("CHAOS_TALLY"), "a") : NULL;
    if (!file)
        return;
    bool could_stay = job.has_spares && hosts_lost == 0;
    fprintf(file, "%d %d %d %d %u\n", faults, job.hosts ? faults : 0,
            could_stay * count_events("\"rung\":\"in-job\""),
            could_stay * count_events("\"rung\":\"relaunch\""), seed);
    fclose(file);
}

static guint32 setting(const char *name, guint32 fallback)
{
    return getenv(name) ? (guint32)strtoul(getenv(name), NULL, 10) : fallback;
}

ParameterizedTestParameters(chaos, nothing_is_lost)
{
    static guint32 seeds[4096];
    guint32 count = MIN(setting("CHAOS_JOBS", 4), G_N_ELEMENTS(seeds));
    for (guint32 i = 0; i < count; i++)
        seeds[i] = setting("CHAOS_SEED", 1) + i;
    return cr_make_param_array(guint32, seeds, count);
}

ParameterizedTest(const guint32 *parameter, chaos, nothing_is_lost)
{
    seed = *parameter;
    job = chaos_draw(seed);
    story = g_string_new("");
    if (job.hosts)
        cluster_boot(job.hosts + CHAOS_SPARE_HOSTS);
    start();
    for (int burst = 0; burst < CHAOS_BURSTS; burst++)
        strike();
    if (!job.hosts && chaos_below(&job, 8) == 0)
        lose_everything();
    else
        finish();
    cr_assert(!strstr(ftrun.out, "WRONG") && count_of(ftrun.out, "fresh start") <= 1, "%s",
              account());
    assert_nothing_is_left();
    tally();
}
