/*
 * states WAY [VARIANT]: a job whose state is a known function of rank and step.
 * It checks what was restored, prints the step that it came from, and aborts on any difference.
 */
#include <ftckpt.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    STEPS = 30,
    LARGE_FILE = (3 << 20) + 17,
    SMALL_FILES = 500
};

#define require(condition) ((condition) ? (void)0 : give_up(#condition, __LINE__))

static int rank;
static const char *variant;

_Noreturn static void give_up(const char *condition, int line)
{
    fprintf(stderr, "rank %d, line %d: not so: %s\n", rank, line, condition);
    MPI_Abort(MPI_COMM_WORLD, 1);
    abort();
}

static bool is(const char *name)
{
    return strcmp(variant, name) == 0;
}

static void say(const char *what, int64_t step)
{
    if (rank == 0)
        printf("%s %d\n", what, (int)step);
    fflush(stdout);
}

static int value(int64_t step, size_t i)
{
    return (int)((size_t)rank * 1000003 + (size_t)step * 7919 + i * 31 + i / 251);
}

static int length_at(int64_t step)
{
    return rank == 3 ? 0 : (int)step * 1000 + rank;
}

static void release(void *pointer)
{
    free(*(void **)pointer);
    *(void **)pointer = NULL;
}

/* Arrays that share a length, which is also a region itself. */
static void pointers(MPI_Comm comm)
{
    static int buffers[2][8], *ints;
    static double *doubles;
    static char *roomy;
    int count = 0, *swapped = buffers[0];
    size_t eight = 8;
    char *original = roomy = malloc(STEPS * 1000 + 4);
    ftckpt_defer(release, &ints);
    ftckpt_defer(release, &doubles);
    ftckpt_defer(release, &roomy);
    FTCKPT_VALUES(count);
    FTCKPT_POINTER(ints, count);
    FTCKPT_POINTER(doubles, count);
    FTCKPT_POINTER(roomy, count);
    FTCKPT_POINTER(swapped, eight);

    int64_t step = 0;
    if (ftckpt_restore(&step) == FTCKPT_OK) {
        require(count == length_at(step) && roomy == original && swapped == buffers[0]);
        for (size_t i = 0; i < (size_t)count; i++)
            require(ints[i] == value(step, i) && doubles[i] == -ints[i] &&
                    roomy[i] == (char)ints[i]);
        require(swapped[7] == value(step, 7));
        say("restored", step);
    }
    for (; step < STEPS; step++) {
        count = length_at(step);
        ints = realloc(ints, (size_t)count * sizeof *ints + 1);
        doubles = realloc(doubles, (size_t)count * sizeof *doubles + 1);
        require(ints && doubles && roomy);
        for (size_t i = 0; i < (size_t)count; i++) {
            ints[i] = value(step, i);
            doubles[i] = -ints[i];
            roomy[i] = (char)ints[i];
        }
        swapped = buffers[step / 3 % 2 == 0];
        swapped[7] = value(step, 7);
        if (is("negative") && step == 20 && rank == 2)
            count = -1;
        require(ftckpt_step(step) == FTCKPT_OK);
        MPI_Barrier(comm);
    }
}

static int save(ftckpt_stream *stream, void *arg)
{
    int64_t step = *(int64_t *)arg;
    require(!ftckpt_stream_loading(stream));
    ftckpt_stream_write(stream, &step, sizeof step);
    for (size_t i = 0; i < (size_t)length_at(step) * 10; i++)
        ftckpt_stream_write(stream, &(int){value(step, i)}, sizeof(int));
    return is("bad-save") && step == 20 && rank == 2 ? -1 : 0;
}

static int load(ftckpt_stream *stream, void *unused)
{
    (void)unused;
    int64_t step;
    int item;
    require(ftckpt_stream_loading(stream) && ftckpt_stream_read(stream, &step, sizeof step) == 0);
    bool spoil = step == 20 && rank == 2;
    if (spoil && is("short-load"))
        return 0;
    for (size_t i = 0; i < (size_t)length_at(step) * 10; i++)
        require(ftckpt_stream_read(stream, &item, sizeof item) == 0 && item == value(step, i));
    if (spoil && is("long-load"))
        require(ftckpt_stream_read(stream, &item, sizeof item) < 0 && item == 0);
    return 0;
}

static void stream(MPI_Comm comm)
{
    int64_t step = 0;
    ftckpt_protect_stream("values", save, load, &step);
    int resuming = ftckpt_resuming(), status = ftckpt_restore(&step);
    require(status == (resuming ? FTCKPT_OK : FTCKPT_FRESH));
    if (resuming && ftckpt_reject(is("reject") && rank == 2) == FTCKPT_ERR_REJECTED)
        require(ftckpt_restore(&step) == FTCKPT_OK);
    if (resuming)
        say("restored", step);
    for (; step < STEPS; step++) {
        require(ftckpt_step(step) == FTCKPT_OK);
        MPI_Barrier(comm);
    }
}

static void transfer_file(const char *name, size_t bytes, int64_t step, bool writing)
{
    FILE *file = fopen(ftckpt_path(name), writing ? "w" : "r");
    require(file);
    for (size_t i = 0; i < bytes; i++) {
        int byte = value(step, i + bytes) & 0xff;
        require((writing ? putc_unlocked(byte, file) : getc_unlocked(file)) == byte);
    }
    require(writing || getc(file) == EOF);
    require(fclose(file) == 0);
}

/* Rank 0 has no files, and rank 1 many. */
static void transfer_files(int64_t step, bool writing)
{
    char name[64];
    if (rank == 0)
        return;
    for (size_t i = 0; i < (rank == 1 ? SMALL_FILES : 2); i++) {
        snprintf(name, sizeof name, "dir %zu/deep/step%d.%zu", i % 7, (int)step, i);
        transfer_file(name, i, step, writing);
    }
    transfer_file("large", LARGE_FILE + (size_t)step, step, writing);
    require(access(ftckpt_path("dir 0/deep/step0.0"), F_OK) != 0 || step == 0);
    struct stat status;
    if (writing)
        require(mkdir(ftckpt_path("empty"), 0700) == 0);
    require(stat(ftckpt_path("empty"), &status) == 0 && S_ISDIR(status.st_mode));
}

/* Rank 0 alone writes a header and a mesh, and it and rank 1 have a file of one name. */
static void transfer_shared_files(int64_t step, bool writing)
{
    int own_rank = rank;
    if (rank <= 1)
        transfer_file("optional", 5, step, writing);
    require(rank <= 1 || access(ftckpt_path("optional"), F_OK) != 0);
    if (writing && rank > 0)
        return;
    rank = 0;
    transfer_file("header", 10, step, writing);
    transfer_file("common/mesh", LARGE_FILE, step, writing);
    rank = own_rank;
}

static int write_files(int64_t step)
{
    bool spoil = step == 20 && rank == 2;
    require(ftckpt_write_begin(step) == FTCKPT_OK);
    (is("shared") ? transfer_shared_files : transfer_files)(step, true);
    if (spoil && is("bad-name"))
        require(!ftckpt_path("a/../../b") && !ftckpt_path("/a") && !ftckpt_path(""));
    if (spoil && is("link"))
        require(symlink("large", ftckpt_path("link")) == 0);
    bool fails = step == 20 && (is("bad-write") || is("bad-name") || is("link"));
    int status = ftckpt_write_end(!(spoil && is("bad-write")));
    require(fails ? status < 0 : status >= 0);
    return status;
}

static void files(MPI_Comm comm)
{
    int64_t step = 0, beside = -1;
    int status;
    FTCKPT_VALUES(beside);
    while ((status = ftckpt_read_begin(&step)) == FTCKPT_OK) {
        require(beside == step);
        (is("shared") ? transfer_shared_files : transfer_files)(step, false);
        bool invalid = rank == 2 && (is("unreadable") || (is("bad-read") && step == 20));
        if (ftckpt_read_end(!invalid) == FTCKPT_OK)
            break;
    }
    if (status == FTCKPT_OK)
        say("restored", step);
    bool endless = is("until-halted") && status == FTCKPT_FRESH;
    for (; endless || step < STEPS; step++) {
        beside = step;
        if (endless && step == 1)
            say("running", step);
        status = is("wrong-step") && step == 20 ? ftckpt_step(step) : ftckpt_due(step);
        if (status == FTCKPT_DUE ? write_files(step) == FTCKPT_HALT : status != FTCKPT_OK)
            return;
        MPI_Barrier(comm);
    }
    say("finished", step);
}

static void misuse(MPI_Comm comm)
{
    (void)comm;
    require(ftckpt_path("a") == NULL);
    require(ftckpt_write_end(1) == FTCKPT_ERR_ORDER);
    require(ftckpt_read_end(1) == FTCKPT_ERR_ORDER);
    require(ftckpt_write_begin(0) == FTCKPT_OK);
    require(ftckpt_write_begin(0) == FTCKPT_ERR_ORDER);
    require(ftckpt_read_begin(NULL) == FTCKPT_ERR_ORDER);
    require(ftckpt_write_end(1) == FTCKPT_OK);

    int *array = NULL;
    short length = 0;
    require(FTCKPT_POINTER(array, length) == FTCKPT_ERR_ARGUMENT);
    require(ftckpt_protect_stream("s", save, NULL, NULL) == FTCKPT_ERR_ARGUMENT);
    require(ftckpt_protect_dynamic("d", NULL, NULL) == FTCKPT_ERR_ARGUMENT);
    /* The job must not run on with state that it believes protected. */
    require(ftckpt_restore(NULL) < 0 || ftckpt_step(1) < 0);
    say("refused", 0);
}

static int body(MPI_Comm comm, void *arg)
{
    static const struct {
        const char *name;
        void (*run)(MPI_Comm);
    } ways[] = {{"pointers", pointers}, {"stream", stream}, {"files", files}, {"misuse", misuse}};
    MPI_Comm_rank(comm, &rank);
    for (size_t i = 0; i < sizeof ways / sizeof *ways; i++)
        if (strcmp(arg, ways[i].name) == 0)
            ways[i].run(comm);
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    require(argc > 1);
    variant = argc > 2 ? argv[2] : "";
    int status = ftckpt_run(MPI_COMM_WORLD, body, argv[1]);
    MPI_Finalize();
    return status != 0;
}
