#include "bench/worker/worker.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sysexits.h>

void print_record(MPI_Comm comm, const char *format, ...)
{
    int rank;
    MPI_Comm_rank(comm, &rank);
    if (rank != 0)
        return;
    va_list arguments;
    va_start(arguments, format);
    vprintf(format, arguments);
    va_end(arguments);
    putchar('\n');
    fflush(stdout);
}

static int task_start(const struct workload *workload)
{
    (void)workload;
    MPI_Barrier(MPI_COMM_WORLD);
    print_record(MPI_COMM_WORLD, "{\"started\": 1}");
    return 0;
}

static const struct task {
    const char *name;
    int (*run)(const struct workload *workload);
} tasks[] = {
    {"checkpoint", task_checkpoint},
    {"recover", task_recover},
    {"step", task_step},
    {"compute", task_compute},
    {"start", task_start},
    {"endure", task_endure},
    {"gpu", task_gpu},
};

static const struct task *parse(int argc, char **argv, struct workload *load)
{
    if (argc != 3 ||
        sscanf(argv[2], WORKLOAD_FORMAT, &load->bytes, &load->repeat, &load->changed_percent,
               &load->warm_up_ms, &load->step_us, &load->rank_mtbf_ms, &load->flags) != 7 ||
        load->changed_percent < 0 || load->changed_percent > 100)
        return NULL;
    for (size_t i = 0; i < sizeof tasks / sizeof *tasks; i++)
        if (strcmp(argv[1], tasks[i].name) == 0)
            return &tasks[i];
    return NULL;
}

int main(int argc, char **argv)
{
    struct workload workload;
    const struct task *task = parse(argc, argv, &workload);
    if (!task) {
        fputs("ftbench-worker: this program is started by ftbench; see \"ftbench --help\"\n",
              stderr);
        return EX_USAGE;
    }
    int provided;
    MPI_Init_thread(&argc, &argv,
                    workload.flags & WORKLOAD_THREADS ? MPI_THREAD_MULTIPLE : MPI_THREAD_SINGLE,
                    &provided);
    int status = task->run(&workload);
    MPI_Finalize();
    return status == 0 ? 0 : 1;
}
