#include "tests/programs/habits.h"

#include "common/clock.h"
#include "tests/programs/workload.h"

#include <ftckpt.h>
#include <glib.h>
#include <sched.h>
#include <stdlib.h>
#include <sys/mman.h>

enum {
    LARGE_WORDS = 1 << 18,
    SLOW_EVERY = 97,
    FIRST_SLOW_STEP = 11
};

static const double SLOW_SECONDS = 0.3, SLOWEST_SECONDS = 3.5, EXPECTED_SECONDS = 60;

static unsigned chosen;

/* Set anew each time that the body starts. */
static struct {
    MPI_Comm comm;
    int rank, size, next, previous;
    FILE *series, *own_series;
    MPI_File file;
    uint64_t *block;
    size_t block_words;
} self;

static bool has(enum habit habit)
{
    return chosen >> habit & 1;
}

bool habits_choose(const char *names)
{
    g_auto(GStrv) list = g_strsplit(names, ",", 0);
    for (char **name = list; *name; name++) {
        int habit = 0;
        while (habit < HABITS && !g_str_equal(*name, workload_habit_name(habit)))
            habit++;
        if (habit == HABITS)
            return false;
        chosen |= 1U << habit;
    }
    return true;
}

int habits_thread_level(void)
{
    return has(HABIT_THREAD)   ? MPI_THREAD_MULTIPLE
           : has(HABIT_OPENMP) ? MPI_THREAD_FUNNELED
                               : MPI_THREAD_SINGLE;
}

static void require(bool condition, const char *what)
{
    if (condition)
        return;
    printf("WRONG %s on rank %d\n", what, self.rank);
    exit(WORKLOAD_WRONG);
}

static uint64_t word_of(int rank, int64_t step, size_t index)
{
    return workload_mix(((uint64_t)rank << 56) + ((uint64_t)step << 24) + index + 1);
}

static void check_size(MPI_Comm comm)
{
    int count = 1;
    MPI_Allreduce(MPI_IN_PLACE, &count, 1, MPI_INT, MPI_SUM, comm);
    require(count == self.size, "COUNT OF RANKS");
}

static void join(MPI_Comm comm)
{
    self = (__typeof__(self)){.comm = comm};
    MPI_Comm_rank(comm, &self.rank);
    MPI_Comm_size(comm, &self.size);
    self.next = (self.rank + 1) % self.size;
    self.previous = (self.rank + self.size - 1) % self.size;
}

static void close_own_series(void *file)
{
    fclose(file);
}

static void open_series(void)
{
    if (has(HABIT_SERIES) && self.rank == 0)
        require((self.series = ftckpt_fopen("series")), "SERIES");
    if (has(HABIT_OWN_SERIES) && self.rank == self.size - 1) {
        self.own_series = fopen("own-series", "ae");
        require(self.own_series && ftckpt_protect_file("own-series") == FTCKPT_OK, "OWN SERIES");
        ftckpt_defer(close_own_series, self.own_series);
    }
}

static void write_series(int64_t step, uint64_t value)
{
    if (self.series)
        fprintf(self.series, WORKLOAD_LINE, step, value);
    if (self.own_series)
        fprintf(self.own_series, WORKLOAD_LINE, step, value);
    /* Else few lines would ever reach the file before their checkpoint. */
    if ((self.series || self.own_series) && step % 3 == 0)
        fflush(NULL);
}

/* Its region has a name and a size that the workload has too, so only the value tells them apart.
 */
static int earlier_body(MPI_Comm comm, void *number)
{
    uint64_t session = *(const uint64_t *)number, value = session;
    int64_t step = 0;
    join(comm);
    open_series();
    ftckpt_protect("chain", &value, sizeof value);
    if (ftckpt_restore(&step) < 0)
        return 1;
    require(value == session + (uint64_t)step * WORKLOAD_EARLIER_SESSIONS, "SESSION");
    for (; step < WORKLOAD_EARLIER_STEPS && ftckpt_step(step) == FTCKPT_OK; step++) {
        write_series(step, session);
        check_size(comm);
        value += WORKLOAD_EARLIER_SESSIONS;
    }
    return step < WORKLOAD_EARLIER_STEPS;
}

int habits_run_earlier_sessions(MPI_Comm comm, bool use_init)
{
    int status = 0;
    for (uint64_t i = 0; has(HABIT_SESSIONS) && !status && i < WORKLOAD_EARLIER_SESSIONS; i++) {
        if (use_init) {
            status = ftckpt_init(comm) < 0 ? 1 : earlier_body(comm, &i);
            ftckpt_finalize();
        } else {
            status = ftckpt_run(comm, earlier_body, &i);
        }
    }
    return status;
}

static void release_block(void *unused)
{
    (void)unused;
    if (self.block)
        munmap(self.block, self.block_words * sizeof *self.block);
    self.block = NULL;
}

/* Mapped, so that the pages really go and others come. */
static void resize_block(size_t words)
{
    release_block(NULL);
    self.block_words = words;
    self.block = mmap(NULL, words * sizeof *self.block, PROT_READ | PROT_WRITE,
                      MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    require(self.block != MAP_FAILED, "MEMORY");
    ftckpt_protect("block", self.block, words * sizeof *self.block);
}

static size_t block_words_at(int64_t step)
{
    return (step / 4 + self.rank / 2) % 2 ? LARGE_WORDS / 64 : LARGE_WORDS;
}

static void fill_block(int64_t step)
{
    if (self.block_words != block_words_at(step))
        resize_block(block_words_at(step));
    for (size_t i = 0; i < self.block_words; i++)
        self.block[i] = word_of(self.rank, step, i);
}

static void close_file(void *file)
{
    MPI_File_close(file);
}

void habits_set_up(MPI_Comm comm)
{
    join(comm);
    open_series();
    if (has(HABIT_RESIZE)) {
        size_t bytes = sizeof *self.block;
        ftckpt_stored_size("block", &bytes);
        resize_block(bytes / sizeof *self.block);
        ftckpt_defer(release_block, NULL);
    }
    if (has(HABIT_MPI_FILE)) {
        require(MPI_File_open(comm, "shared", MPI_MODE_CREATE | MPI_MODE_RDWR, MPI_INFO_NULL,
                              &self.file) == MPI_SUCCESS,
                "MPI FILE");
        ftckpt_defer(close_file, &self.file);
    }
}

void habits_begin(int64_t step, bool restored)
{
    if (has(HABIT_RESIZE) && !restored)
        fill_block(step);
    require(!has(HABIT_RESIZE) || self.block_words == block_words_at(step), "SIZE");
    for (size_t i = 0; i < self.block_words; i++)
        require(self.block[i] == word_of(self.rank, step, i), "BLOCK");
}

static void await(MPI_Request *request)
{
    for (int done = 0; MPI_Test(request, &done, MPI_STATUS_IGNORE), !done;)
        sched_yield();
}

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): it knows no end of a request but MPI_Wait */
static void poll_for_message(int64_t step)
{
    uint64_t sent = word_of(self.rank, step, 0), received = 0;
    MPI_Request send, receive;
    MPI_Isend(&sent, 1, MPI_UINT64_T, self.next, 1, self.comm, &send);
    for (int found = step % 2 == 1; !found; sched_yield())
        MPI_Iprobe(self.previous, 1, self.comm, &found, MPI_STATUS_IGNORE);
    MPI_Irecv(&received, 1, MPI_UINT64_T, self.previous, 1, self.comm, &receive);
    await(&receive);
    await(&send);
    require(received == word_of(self.previous, step, 0), "MESSAGE");
}

static void pass_barrier(int64_t step)
{
    MPI_Request barrier;
    MPI_Ibarrier(self.comm, &barrier);
    if (step % 2)
        await(&barrier);
    else
        MPI_Wait(&barrier, MPI_STATUS_IGNORE);
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static void exchange_large(int64_t step)
{
    static uint64_t sent[LARGE_WORDS], received[LARGE_WORDS];
    for (size_t i = 0; i < LARGE_WORDS; i += 512)
        sent[i] = word_of(self.rank, step, i);
    MPI_Sendrecv(sent, LARGE_WORDS, MPI_UINT64_T, self.next, 2, received, LARGE_WORDS, MPI_UINT64_T,
                 self.previous, 2, self.comm, MPI_STATUS_IGNORE);
    for (size_t i = 0; i < LARGE_WORDS; i += 512)
        require(received[i] == word_of(self.previous, step, i), "LARGE MESSAGE");
}

/* As a library does that sets itself up once. */
static void use_kept_communicator(void)
{
    static MPI_Comm kept = MPI_COMM_NULL;
    if (kept == MPI_COMM_NULL)
        MPI_Comm_dup(self.comm, &kept);
    check_size(kept);
}

static void talk_inside_openmp(void)
{
#pragma omp parallel num_threads(2)
#pragma omp master
    check_size(self.comm);
}

static void *talk_on_thread(void *unused)
{
    check_size(self.comm);
    return unused;
}

static void write_shared_file(int64_t step)
{
    uint64_t word = word_of(self.rank, step, 0), found = 0;
    MPI_Offset place = (MPI_Offset)sizeof word * self.rank;
    MPI_File_write_at_all(self.file, place, &word, 1, MPI_UINT64_T, MPI_STATUS_IGNORE);
    MPI_File_read_at_all(self.file, place, &found, 1, MPI_UINT64_T, MPI_STATUS_IGNORE);
    require(found == word, "MPI FILE");
}

/* The first slow step outlasts the campaign's --hang-timeout. */
static void take_long(int64_t step)
{
    if (step % SLOW_EVERY != FIRST_SLOW_STEP)
        return;
    ftckpt_expect(EXPECTED_SECONDS);
    if (step % self.size == self.rank)
        clock_sleep(step == FIRST_SLOW_STEP ? SLOWEST_SECONDS : SLOW_SECONDS);
    MPI_Barrier(self.comm);
}

void habits_step(int64_t step, uint64_t chain)
{
    write_series(step, chain);
    if (has(HABIT_POLL))
        poll_for_message(step);
    if (has(HABIT_IBARRIER))
        pass_barrier(step);
    if (has(HABIT_SENDRECV))
        exchange_large(step);
    if (has(HABIT_WORLD))
        check_size(MPI_COMM_WORLD);
    if (has(HABIT_STATIC_COMM))
        use_kept_communicator();
    if (has(HABIT_OPENMP))
        talk_inside_openmp();
    if (has(HABIT_THREAD))
        g_thread_join(g_thread_new("talker", talk_on_thread, NULL));
    if (has(HABIT_MPI_FILE))
        write_shared_file(step);
    if (has(HABIT_RESIZE))
        fill_block(step + 1);
    if (has(HABIT_SLOW))
        take_long(step);
}
