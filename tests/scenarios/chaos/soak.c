/*
 * Two long jobs with a fault every few seconds, in which no process may grow, but for MPI's part in
 * a repair. SOAK_SECONDS is how long they run. The first is never relaunched, so that its survivors
 * see every repair; the second runs across hosts, with relaunches and durable copies, for ftrun and
 * its daemons.
 */
#include "libftckpt/ompi/quarantine.h"
#include "sidecar/modules/dashboard/snapshot.h"
#include "tests/scenarios/chaos/harm.h"

#include <signal.h>
#include <stdio.h>
#include <unistd.h>

enum {
    RANKS = 4,
    SURVIVORS = 2, /* the ranks below this are never killed */
    SPARES = 16,
    PERIOD = 3, /* seconds between faults */
    /* The quarantine must fill within the first quarter of a life, which is not judged. */
    LEAST_SAMPLES = 4 * QUARANTINE_SECONDS / PERIOD
};

enum measure {
    MEMORY,
    DESCRIPTORS,
    MAPPINGS,
    MEASURES
};

/*
 * The most that each may grow by, from the second quarter of a life to the last. A daemon has a
 * descriptor for each rank on its host, and ranks move.
 */
static const struct {
    const char *unit;
    int slack;
} measures[MEASURES] = {{"KiB", 256}, {"descriptors", 2}, {"mappings", 8}};

/* Open MPI never frees the requests of an interrupted collective, nor so its communicator. */
static const int MPI_KIB_PER_REPAIR = 16;

struct life {
    struct resident resident;
    GArray *samples[MEASURES];
    int first_repair, repairs;
};

static GPtrArray *lives;
static GRand *lots;

static int measure(pid_t pid, enum measure what)
{
    g_autofree char *text = census_read(pid, what == MEMORY ? "status" : "maps");
    const char *memory = strstr(text, "RssAnon:");
    if (what != DESCRIPTORS)
        return what == MAPPINGS ? count_of(text, "\n")
               : memory         ? atoi(memory + strlen("RssAnon:"))
                                : 0;
    int count = 0;
    g_autoptr(GDir) descriptors = g_dir_open(format_text("/proc/%d/fd", pid), 0, NULL);
    while (descriptors && g_dir_read_name(descriptors))
        count++;
    return count;
}

/* A spare begins a new life when it is promoted. */
static struct life *find_life(const struct resident *resident)
{
    static GHashTable *known;
    if (!known)
        known = g_hash_table_new(NULL, NULL);
    const char *key = format_text("%d %s %d", resident->pid, resident->name, resident->rank);
    struct life *life = g_hash_table_lookup(known, key);
    if (life)
        return life;
    life = g_new(struct life, 1);
    *life = (struct life){*resident, .first_repair = subject_count("in-job")};
    for (int what = 0; what < MEASURES; what++)
        life->samples[what] = g_array_new(false, false, sizeof(int));
    g_hash_table_insert(known, (char *)key, life);
    g_ptr_array_add(lives, life);
    return life;
}

/* ftrun grows until its timeline is full. */
static bool is_warming_up(const struct resident *resident)
{
    return g_str_equal(resident->name, "ftrun") &&
           subject_count("fault") + subject_count("recovery") + subject_count("resume") <
               SNAPSHOT_EVENTS;
}

static void sample(void)
{
    g_autoptr(GArray) census = census_take();
    census_each (resident, census) {
        if (subject_is_fixture(resident->pid) || g_str_equal(resident->name, "nsenter") ||
            is_warming_up(resident))
            continue;
        struct life *life = find_life(resident);
        life->repairs = subject_count("in-job") - life->first_repair;
        for (int what = 0; what < MEASURES; what++)
            g_array_append_val(life->samples[what], (int){measure(resident->pid, what)});
    }
}

static int compare_numbers(const void *a, const void *b)
{
    return *(const int *)a - *(const int *)b;
}

/* A leak lifts the lower quartile too; a flush or a connection in passing does not. */
static int level(GArray *samples, guint quarter)
{
    guint count = samples->len / 4;
    int *first = &g_array_index(samples, int, samples->len - (4 - quarter) * count);
    qsort(first, count, sizeof *first, compare_numbers);
    return first[count / 4];
}

/* The two quarters are half a life apart. */
static int leaked_by_mpi(const struct life *life)
{
    return life->resident.rank >= 0 ? life->repairs / 2 * MPI_KIB_PER_REPAIR : 0;
}

static void judge(const struct life *life, const char *job)
{
    g_autoptr(GString) line = g_string_new(life->resident.name);
    if (life->resident.rank != NO_RANK)
        g_string_append_printf(line, "[%d]", life->resident.rank);
    g_string_append_printf(line, ": %u faults, %d repairs", life->samples[0]->len, life->repairs);
    bool flat = true;
    for (int what = 0; what < MEASURES; what++) {
        int early = level(life->samples[what], 1), late = level(life->samples[what], 3);
        g_string_append_printf(line, "; %d to %d %s", early, late, measures[what].unit);
        flat &= late <= early + measures[what].slack + (what == MEMORY) * leaked_by_mpi(life);
    }
    subject_tally("%s %s", job, line->str);
    cr_expect(flat, "it grows: %s", line->str);
}

/* A revoked communicator takes the ranks through a whole repair, and costs no spare. */
static void revoke_communicator(void)
{
    int recoveries = subject_count("recovery");
    subject_note("revoke");
    scratch_write("revoke", "");
    subject_await(subject_count("recovery") > recoveries);
}

/* Returns the most repairs that a survivor has seen. */
static int soak(const char *job, void (*strike)(int number))
{
    int faults = subject_setting("SOAK_SECONDS", 0) / PERIOD, repairs = 0;
    if (faults < LEAST_SAMPLES)
        cr_skip_test("make soak runs this");
    lives = g_ptr_array_new();
    lots = g_rand_new_with_seed(1);
    subject.ranks = RANKS;
    subject.arguments = "--delay 0.1 --growth 4099 --derived";
    subject_prepare();
    subject_launch();
    subject_await_health();
    double start = clock_now();
    for (int number = 1; number <= faults; number++) {
        subject_mark();
        strike(number);
        subject_await_health();
        clock_sleep(MAX(start + number * PERIOD - clock_now(), 0));
        sample();
    }
    subject_tally("%s: %d faults in %.0f s, %d repairs, %d launches", job, faults,
                  clock_now() - start, subject_count("in-job"), subject_count("launch"));
    for (guint i = 0; i < lives->len; i++) {
        const struct life *life = lives->pdata[i];
        if (life->samples[0]->len >= LEAST_SAMPLES)
            judge(life, job);
        if (life->resident.rank >= 0)
            repairs = MAX(repairs, life->repairs);
    }
    subject_finish();
    return repairs;
}

static void kill_rank(int rank, bool loses)
{
    struct resident victim = census_find_rank(rank);
    subject_note("%s-%d", loses ? "lose" : "kill", rank);
    subject_assert(loses ? harm_lose(victim) : harm_signal(victim, SIGKILL), "no victim");
}

static void strike_without_relaunch(int number)
{
    int faults_per_spare = subject_setting("SOAK_SECONDS", 0) / PERIOD / SPARES + 1;
    int rank = g_rand_int_range(lots, 0, RANKS);
    if (number % faults_per_spare == 0) {
        kill_rank(SURVIVORS + rank % (RANKS - SURVIVORS), g_rand_boolean(lots));
        return;
    }
    if (number % 3 == 1)
        harm_wipe(census_find_rank(rank));
    revoke_communicator();
}

Test(soak, survivors_of_repairs_stay_flat)
{
    skip_without_ulfm();
    subject.options = format_text("--spares %d", SPARES);
    int repairs = soak("repairs", strike_without_relaunch);
    cr_assert_geq(repairs, subject_setting("SOAK_SECONDS", 0) / PERIOD / 2,
                  "no rank lived long enough\n%s", subject_account());
}

/* The daemon of n4 dies again and again, and the others live through it all. */
static void strike_across_hosts(int number)
{
    if (number % 5 != 0) {
        kill_rank(g_rand_int_range(lots, 0, RANKS), g_rand_boolean(lots));
        return;
    }
    g_autoptr(GArray) census = census_take();
    subject_note("daemon");
    census_each (resident, census)
        if (g_str_equal(resident->name, "ftckptd") && harm_host_of(*resident) == RANKS)
            harm_signal(*resident, SIGKILL);
}

Test(soak, daemons_stay_flat_through_relaunches)
{
    subject.hosts = RANKS;
    /* A daemon remembers each sidecar for up to 240 node timeouts, which must pass in the soak. */
    subject.options = format_text(
        "--host 'n[1-4]' --node-timeout 2s --durable $PWD/durable --durable-interval 2s%s",
#ifdef HAVE_ULFM
        " --spares 8"
#else
        ""
#endif
    );
    soak("relaunches", strike_across_hosts);
}
