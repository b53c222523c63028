#include "libftckpt/bindings/thread_level.h"

#include <mpi.h>

const bool ftckpt_main_calls_init_thread = true;

int MPI_Init_thread(int *argc, char ***argv, int required, int *provided)
{
    (void)argc, (void)argv;
    return ftckpt_main_init(required, provided);
}
