/*
 * series [WORD...]: ranks 0 and 1 each append a line a step to series.RANK, for 30 steps.
 * The words choose how.
 */
#include <ftckpt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
    STEPS = 30,
    WIDE = 500000, /* ten such lines are too many for a copy in the checkpoint */
    PARTS_A_STEP = 70
};

static char **words;
static int rank, phase;

static bool has(const char *word)
{
    for (char **each = words; *each; each++)
        if (strcmp(*each, word) == 0)
            return true;
    return false;
}

static void require(bool condition)
{
    if (!condition)
        MPI_Abort(MPI_COMM_WORLD, 3);
}

/* Stands between the library and the kernel, to tell how much would outlive the page cache. */
static int note_sync(int fd)
{
    struct stat status;
    if (has("note-syncs") && fstat(fd, &status) == 0 && S_ISREG(status.st_mode) && rank == 0) {
        FILE *note = fopen("synced", "w");
        require(note && fprintf(note, "%lld", (long long)status.st_size) > 0 && !fclose(note));
    }
    return (int)syscall(SYS_fsync, fd);
}

int fsync(int fd)
{
    return note_sync(fd);
}

int fdatasync(int fildes)
{
    return note_sync(fildes);
}

static FILE *open_series(void)
{
    char name[4200], directory[4096] = ".";
    if (rank > 1)
        return NULL;
    require(!has("absolute") || getcwd(directory, sizeof directory));
    snprintf(name, sizeof name, "%s/series.%d", directory, has("one-name") ? 0 : rank);
    if (!has("own"))
        return ftckpt_fopen(name);
    if (has("overwrite"))
        return ftckpt_protect_file(name) ? NULL : fopen(name, "w");
    /* As Fortran and C++ do it: at the end of the file, but without O_APPEND. */
    FILE *file = fopen(name, access(name, F_OK) == 0 ? "r+" : "w");
    require(file && fseek(file, 0, SEEK_END) == 0);
    require(has("unknown") || ftckpt_protect_file(name) == FTCKPT_OK);
    return file;
}

static void close_own(void *file)
{
    fclose(file);
}

/* Two steps share each file, so that some are reopened across a checkpoint. */
static void write_parts(int step)
{
    for (int i = 0; rank == 1 && i < PARTS_A_STEP; i++) {
        char name[32];
        snprintf(name, sizeof name, "part.%d.%d", (step + 1) / 2, i);
        FILE *part = ftckpt_fopen(name);
        require(part && fprintf(part, "%d\n", step) > 0 && fclose(part) == 0);
    }
}

static void die_once(const char *mark)
{
    if (rank == 1 && mkdir(mark, 0700) == 0)
        raise(SIGKILL);
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    int64_t step = 0;
    MPI_Comm_rank(comm, &rank);
    FTCKPT_VALUES(phase);
    FILE *series = has("early") ? open_series() : NULL;
    if (series)
        fprintf(series, "head\n");
    int resuming = ftckpt_resuming(), status = ftckpt_restore(&step);
    if (status == FTCKPT_OK && has("reject") && ftckpt_reject(step == 20) == FTCKPT_ERR_REJECTED) {
        status = ftckpt_restore(&step);
        die_once("died-after-rejecting");
    }
    if (status < 0)
        return 1;
    if (resuming && rank == 0)
        printf("restored %d\n", (int)step);
    if (!has("early") && !has("late"))
        series = open_series();
    if (series && has("own"))
        ftckpt_defer(close_own, series);
    require(!has("chdir") || chdir("/") == 0);

    for (; step < STEPS; step++) {
        if (!(has("short-first") && phase == 0) && ftckpt_step(step) != FTCKPT_OK)
            return 0;
        require(ftckpt_resuming() == resuming);
        if (!series && has("late") && step >= 22)
            series = open_series();
        if (series)
            require(fprintf(series, "%d %d %*s\n", phase, (int)step, has("wide") ? WIDE : 1, "") >
                    0);
        if (series && step % 4 == 3)
            require(fflush(series) == 0 && fileno(series) > 2);
        if (series && has("rotate") && step == 26) {
            require(fclose(series) == 0 &&
                    !rename(rank ? "series.1" : "series.0", rank ? "old.1" : "old.0"));
            series = open_series();
        }
        if (has("parts"))
            write_parts((int)step);
        if (phase == 2 && (step == 5 || step == 25))
            die_once(step == 5 ? "died-early" : "died-late");
        MPI_Barrier(comm);
    }
    return 0;
}

int main(int argc, char **argv)
{
    int status = 0;
    MPI_Init(&argc, &argv);
    words = argv;
    for (phase = 0; !status && phase < (has("phases") ? 3 : 1); phase++)
        status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Finalize();
    return status != 0;
}
