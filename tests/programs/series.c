/*
 * series WAY: one rank adds a dataset to "out/series.h5" at each step, with serial HDF5, and reads
 * them all at the end. Launch N passes a checkpoint, and is then killed after its next N + 1
 * writes.
 *
 * WAY may have: "reopen" the file at each step; "latest" format; "lazy", never flush; "thread",
 * write on another; "stdio" driver; "replace" a large dataset at each step; "soon", die before any
 * checkpoint; "calm", never die.
 */
#include <fcntl.h>
#include <ftckpt.h>
#include <hdf5.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#define PATH "out/series.h5"

enum {
    KILLS = 5,
    STEPS_A_CHECKPOINT = 5,
    STEPS = (KILLS + 2) * STEPS_A_CHECKPOINT,
    LARGE = 150000
};

static const char *way;
static hid_t file = -1;
static int64_t step;
static volatile sig_atomic_t writes_left;

#ifdef WITHOUT_LOCK
herr_t H5is_library_threadsafe(hbool_t *answer)
{
    *answer = false;
    return 0;
}
#endif

static hid_t checked(hid_t result)
{
    if (result < 0)
        _exit(3);
    return result;
}

static void count_write(int number)
{
    (void)number;
    if (--writes_left == 0)
        raise(SIGKILL);
}

static void die_after_writes(int count)
{
    int directory = open("out", O_RDONLY | O_CLOEXEC);
    writes_left = count;
    sigaction(SIGIO, &(struct sigaction){.sa_handler = count_write, .sa_flags = SA_RESTART}, NULL);
    fcntl(directory, F_SETOWN_EX, &(struct f_owner_ex){F_OWNER_TID, (pid_t)syscall(SYS_gettid)});
    fcntl(directory, F_NOTIFY, DN_MODIFY | DN_MULTISHOT);
}

static void open_file(void)
{
    hid_t list = H5Pcreate(H5P_FILE_ACCESS);
    if (strstr(way, "latest"))
        H5Pset_libver_bounds(list, H5F_LIBVER_LATEST, H5F_LIBVER_LATEST);
    if (strstr(way, "stdio"))
        H5Pset_fapl_stdio(list);
    file = checked(access(PATH, F_OK) == 0 ? H5Fopen(PATH, H5F_ACC_RDWR, list)
                                           : H5Fcreate(PATH, H5F_ACC_EXCL, H5P_DEFAULT, list));
    H5Pclose(list);
}

static void put(const char *name, hsize_t count, const int64_t *values)
{
    if (checked(H5Lexists(file, name, H5P_DEFAULT)))
        checked(H5Ldelete(file, name, H5P_DEFAULT));
    hid_t space = H5Screate_simple(1, &count, NULL);
    hid_t set = checked(
        H5Dcreate2(file, name, H5T_NATIVE_INT64, space, H5P_DEFAULT, H5P_DEFAULT, H5P_DEFAULT));
    checked(H5Dwrite(set, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, values));
    checked(H5Dclose(set));
    H5Sclose(space);
}

static void *write_step(void *unused)
{
    static int64_t large[LARGE];
    char name[32];
    snprintf(name, sizeof name, "step-%d", (int)step);
    if (file < 0)
        open_file();
    put(name, 1, &step);
    for (int i = 0; i < LARGE; i++)
        large[i] = step;
    if (strstr(way, "replace"))
        put("large", step % 2 ? LARGE : 100, large);
    if (strstr(way, "reopen"))
        file = checked(H5Fclose(file)) - 1;
    else if (!strstr(way, "lazy"))
        checked(H5Fflush(file, H5F_SCOPE_LOCAL));
    return unused;
}

static void print_count(void)
{
    int right = 0;
    if (file >= 0)
        checked(H5Fclose(file));
    file = checked(H5Fopen(PATH, H5F_ACC_RDONLY, H5P_DEFAULT));
    for (int i = 0; i < STEPS; i++) {
        char name[32];
        int64_t value = -1;
        snprintf(name, sizeof name, "step-%d", i);
        hid_t set = checked(H5Dopen2(file, name, H5P_DEFAULT));
        checked(H5Dread(set, H5T_NATIVE_INT64, H5S_ALL, H5S_ALL, H5P_DEFAULT, &value));
        right += value == i;
        H5Dclose(set);
    }
    H5Fclose(file);
    printf("%d of %d datasets are right\n", right, STEPS);
}

/* The file is opened before the library's next call, so that HDF5 may be new to it. */
__attribute__((visibility("default"))) void run_series(const char *how, int64_t first)
{
    int attempt = (int)strtol(getenv("FTCKPT_ATTEMPT") ?: "99", NULL, 10);
    way = how;
    mkdir("out", 0777);
    open_file();
    if (strstr(way, "reopen"))
        file = checked(H5Fclose(file)) - 1;
    for (step = first; step < STEPS && ftckpt_step(step) == FTCKPT_OK; step++) {
        pthread_t thread;
        if (attempt == 0 && step == 2 && strstr(way, "soon"))
            raise(SIGKILL);
        if (attempt < KILLS && !strstr(way, "calm") && step == first + STEPS_A_CHECKPOINT + 1)
            die_after_writes(attempt + 1);
        if (!strstr(way, "thread"))
            write_step(NULL);
        else if (pthread_create(&thread, NULL, write_step, NULL) == 0)
            pthread_join(thread, NULL);
    }
    writes_left = -1;
    print_count();
}

int main(int argc, char **argv)
{
    int64_t first = 0;
    MPI_Init(&argc, &argv);
    ftckpt_init(MPI_COMM_WORLD);
    FTCKPT_VALUES(argc);
    ftckpt_restore(&first);
    run_series(argc > 1 ? argv[1] : "", first);
    ftckpt_finalize();
    return MPI_Finalize();
}
