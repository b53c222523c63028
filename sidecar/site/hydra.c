/* The launcher of MPICH and of the MPIs that derive from it. */
#include "sidecar/site/launcher.h"

static void add_options(struct mpirun_command *command, const struct mpirun_plan *plan)
{
    (void)plan;
    if (!command->crowded)
        return;
    /* Else ranks spin against each other. The first is for the device ch3, the others for ch4. */
    launcher_suggest(command, "MPIR_CVAR_POLLS_BEFORE_YIELD", "1");
    launcher_suggest(command, "MPIR_CVAR_CH4_PROGRESS_THROTTLE", "1");
    launcher_suggest(command, "MPIR_CVAR_CH4_PROGRESS_THROTTLE_NO_PROGRESS_COUNT", "16");
}

const struct mpi_launcher hydra_launcher = {
    .host_file_option = "-f", .one_slot = ":1", .slots = ":", .add_options = add_options};
