/* forgetful FLAW: a small job for ftrun --verify. A flaw first shows in byte 70001 of "field". */
#include <ftckpt.h>
#include <signal.h>
#include <stdbool.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum {
    STEPS = 8,
    FLAWED_BYTE = 70001
};

static const char *flaw;
static int64_t first_step;

static bool is(const char *name)
{
    return strcmp(flaw, name) == 0;
}

static int body(MPI_Comm comm, void *seed)
{
    static unsigned char field[100000];
    static int entries;
    int64_t step = first_step, timer = is("timer") ? getpid() : 0;
    int passes = 0;
    entries++;
    memset(field, *(int *)seed, sizeof field);
    ftckpt_protect("field", field, sizeof field);
    ftckpt_protect("timer.total", &timer, sizeof timer);
    if (ftckpt_restore(&step) < 0)
        return 1;
    if (is("crash") && entries > 1)
        raise(SIGSEGV);
    for (step = step ?: first_step; step < first_step + STEPS && ftckpt_step(step) == FTCKPT_OK;
         step++) {
        field[step]++;
        field[FLAWED_BYTE] = (unsigned char)(is("static") ? entries : is("local") ? passes++ : 0);
        MPI_Barrier(comm);
    }
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    flaw = argc > 1 ? argv[1] : "";
    int status = 0, sessions = is("sessions") || is("stages") ? 3 : 1;
    for (int seed = 0; seed < sessions && status == 0; seed++) {
        first_step = is("stages") ? seed * STEPS : 0;
        if (is("init"))
            status =
                ftckpt_init(MPI_COMM_WORLD) || body(MPI_COMM_WORLD, &seed) || ftckpt_finalize();
        else
            status = ftckpt_run(MPI_COMM_WORLD, body, &seed);
    }
    MPI_Finalize();
    return status != 0;
}
