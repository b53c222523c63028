#include "libftckpt/bindings/thread_level.h"

#include <mpi.h>
#include <stddef.h>

const bool ftckpt_main_calls_init = true;

int MPI_Init(int *argc, char ***argv)
{
    (void)argc, (void)argv;
    return ftckpt_main_init(MPI_THREAD_SINGLE, NULL);
}
