/*
 * An application with its state on a GPU, real or not, that checks every byte after a restore. Each
 * step ends by launching a kernel that it does not wait for, which writes the state's first word.
 */
#include "libftckpt/gpu/driver.h"
#include "tests/programs/workload.h"

#include <dlfcn.h>
#include <ftckpt.h>
#include <glib.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

enum {
    WRONG = 99,
    PARTS = 3, /* on the device, on the host, and managed */
    STEPS = 40
};

static const char KERNEL[] =
    ".version 6.0\n.target sm_50\n.address_size 64\n"
    ".visible .entry store(.param .u64 a, .param .u64 v, .param .u64 n) {\n"
    "  .reg .u64 address, value, end, now; .reg .pred early;\n"
    "  ld.param.u64 address, [a]; ld.param.u64 value, [v];\n"
    "  ld.param.u64 end, [n]; mov.u64 now, %globaltimer;\n"
    "  add.u64 end, end, now;\n"
    "again: mov.u64 now, %globaltimer; setp.lt.u64 early, now, end;\n"
    "  @early bra again;\n"
    "  st.global.u64 [address], value; ret; }\n";

static int fault_step = -1, long_seconds;
static gboolean threads, crowded, too_long, kin;
static const struct driver *gpu;
static void *library, *parts[PARTS];
static size_t sizes[PARTS] = {20000003, 70001, 300005};
static int rank;

static void require(bool holds, const char *what)
{
    if (holds)
        return;
    fprintf(stderr, "on_gpu: rank %d: %s\n", rank, what);
    _exit(WRONG);
}

#define CALL(name, type, ...) (__extension__(type) dlsym(library, name))(__VA_ARGS__)

static void launch(void *address, uint64_t value, uint64_t nanoseconds)
{
    typedef int (*three_f)(void *, uint64_t, uint64_t);
    typedef int (*load_f)(void **, const void *);
    typedef int (*find_f)(void **, void *, const char *);
    typedef int (*launch_f)(void *, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,
                            unsigned, void *, void **, void **);
    static void *module, *kernel;
    if (dlsym(library, "stand_in_launch")) {
        CALL("stand_in_launch", three_f, address, value, nanoseconds);
        return;
    }
    require(kernel || (CALL("cuModuleLoadData", load_f, &module, KERNEL) == 0 &&
                       CALL("cuModuleGetFunction", find_f, &kernel, module, "store") == 0),
            "the kernel does not load");
    void *arguments[] = {&address, &value, &nanoseconds};
    CALL("cuLaunchKernel", launch_f, kernel, 1, 1, 1, 1, 1, 1, 0, NULL, arguments, NULL);
}

static uint8_t *bytes_of(int part, int64_t step)
{
    uint64_t *words = g_malloc(sizes[part] + sizeof *words);
    for (size_t i = 0; i <= sizes[part] / sizeof *words; i++)
        words[i] =
            workload_mix(i + ((uint64_t)step << 32) + ((uint64_t)(rank * PARTS + part) << 48));
    return (uint8_t *)words;
}

static void write_state(int64_t step)
{
    uint64_t first = 0;
    for (int part = 0; part < PARTS; part++) {
        uint8_t *bytes = bytes_of(part, step);
        if (part == 0) {
            memcpy(&first, bytes, sizeof first);
            memset(bytes, 0, sizeof first);
        }
        if (part == 1)
            memcpy(parts[part], bytes, sizes[part]);
        else
            require(gpu->copy_in(parts[part], bytes, sizes[part], NULL) == 0 &&
                        gpu->await_context() == 0,
                    "a copy failed");
        g_free(bytes);
    }
    bool faults = step == fault_step && rank == 1 && mkdir("faulted", 0700) == 0;
    uint64_t nanoseconds = step == 20 && rank == 1 ? (uint64_t)long_seconds * 1000000000 : 0;
    launch(faults ? NULL : parts[0], first, nanoseconds + 2000000);
}

static void check_state(int64_t step)
{
    for (int part = 0; part < PARTS; part++) {
        uint8_t *expected = bytes_of(part, step), *found = g_malloc(sizes[part]);
        if (part == 1)
            memcpy(found, parts[part], sizes[part]);
        else
            require(gpu->await_context() == 0 &&
                        gpu->copy_out(found, parts[part], sizes[part], NULL) == 0 &&
                        gpu->await_context() == 0,
                    "a copy failed");
        require(memcmp(found, expected, sizes[part]) == 0, "wrong bytes");
        g_free(expected);
        g_free(found);
    }
}

static int locate(void *unused, int restoring, void **addr, size_t *bytes)
{
    (void)unused, (void)restoring;
    *addr = parts[0];
    *bytes = sizes[0];
    return 0;
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    MPI_Comm_rank(comm, &rank);
    ftckpt_protect_list("a", parts[0], sizes[0] + (too_long ? 64 << 20 : 0), "b", parts[1],
                        sizes[1], "c", parts[2], sizes[2], NULL);
    if (kin) {
        ftckpt_protect_dynamic("a", locate, NULL);
        ftckpt_protect_pointer("c", &parts[2], 1, &sizes[2], sizeof sizes[2]);
    }
    int64_t step = 0;
    int code = ftckpt_restore(&step);
    if (code == FTCKPT_OK) {
        check_state(step);
        if (rank == 0)
            printf("resumed at step %" PRId64 "\n", step);
        fflush(stdout);
    }
    for (; code >= 0 && step < STEPS; step += 5) {
        write_state(step);
        code = ftckpt_step(step);
    }
    return code < 0;
}

static void allocate_state(void)
{
    typedef int (*managed_f)(void **, size_t, unsigned);
    library = dlopen(gpu->library, RTLD_LAZY);
    parts[1] = g_malloc(sizes[1]);
    require(gpu->allocate(&parts[0], sizes[0]) == 0 &&
                CALL(strstr(gpu->library, "hip") ? "hipMallocManaged" : "cuMemAllocManaged",
                     managed_f, &parts[2], sizes[2], 1) == 0,
            "no memory");
    void *rest;
    size_t free_bytes, total_bytes;
    if (crowded)
        require(gpu->ask_room(&free_bytes, &total_bytes) == 0 &&
                    gpu->allocate(&rest, free_bytes - sizes[0] * 3 / 2) == 0,
                "no memory");
}

int main(int argc, char **argv)
{
    const GOptionEntry options[] = {
        {"threads", 0, 0, G_OPTION_ARG_NONE, &threads, "ask for MPI_THREAD_MULTIPLE", NULL},
        {"crowded", 0, 0, G_OPTION_ARG_NONE, &crowded, "leave little of the GPU's memory", NULL},
        {"too-long", 0, 0, G_OPTION_ARG_NONE, &too_long, "protect more than was allocated", NULL},
        {"kin", 0, 0, G_OPTION_ARG_NONE, &kin, "use the calls for regions that move", NULL},
        {"fault", 0, 0, G_OPTION_ARG_INT, &fault_step, "a kernel of rank 1 faults, once", "STEP"},
        {"long", 0, 0, G_OPTION_ARG_INT, &long_seconds, "one takes this long", "SECONDS"},
        {0}};
    g_autoptr(GOptionContext) parser = g_option_context_new(NULL);
    g_option_context_add_main_entries(parser, options, NULL);
    require(g_option_context_parse(parser, &argc, &argv, NULL), "bad options");
    int provided;
    MPI_Init_thread(&argc, &argv, threads ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE, &provided);
    require((gpu = driver_start(0)) != NULL, "there is no GPU");
    allocate_state();
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    MPI_Finalize();
    return status;
}
