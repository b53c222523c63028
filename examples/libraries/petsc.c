/*
 * A reaction front on a DMDA, integrated by PETSc's TS with adaptive steps. PETSc starts outside
 * the body and its objects live on the body's communicator, so spares can repair the job.
 */
#include <ftckpt.h>
#include <petscdmda.h>
#include <petscts.h>

/* What a step hands to the next, besides the solution. */
static struct {
    PetscReal time, next_step;
} progress;

static FILE *series;

static PetscErrorCode react(DMDALocalInfo *grid, PetscReal time, PetscScalar **u,
                            PetscScalar **change, void *unused)
{
    (void)time, (void)unused;
    for (PetscInt j = grid->ys; j < grid->ys + grid->ym; j++)
        for (PetscInt i = grid->xs; i < grid->xs + grid->xm; i++)
            change[j][i] = u[j][i - 1] + u[j][i + 1] + u[j - 1][i] + u[j + 1][i] - 4 * u[j][i] +
                           0.01 * u[j][i] * (1 - u[j][i]);
    return PETSC_SUCCESS;
}

static PetscErrorCode after_step(TS ts)
{
    Vec u;
    PetscInt step;
    PetscReal norm;
    PetscCall(TSGetSolution(ts, &u));
    PetscCall(VecNorm(u, NORM_2, &norm));
    PetscCall(TSGetStepNumber(ts, &step));
    PetscCall(TSGetTime(ts, &progress.time));
    PetscCall(TSGetTimeStep(ts, &progress.next_step));
    if (series)
        fprintf(series, "%d %.17g %.17g\n", (int)step, progress.time, norm);
    if (ftckpt_step(step) != FTCKPT_OK)
        PetscCall(TSSetConvergedReason(ts, TS_CONVERGED_USER));
    return PETSC_SUCCESS;
}

static PetscErrorCode protect_and_restore(TS ts, Vec u, int rank)
{
    PetscScalar *values;
    PetscInt count;
    int64_t step = 0;
    progress.time = 0;
    progress.next_step = 0.01;
    PetscCall(VecGetLocalSize(u, &count));
    PetscCall(VecGetArray(u, &values));
    values[0] = 1.0 / (rank + 1);
    FTCKPT_ARRAYS(count, values);
    FTCKPT_VALUES(progress);
    int status = ftckpt_restore(&step);
    PetscCall(VecRestoreArray(u, &values));
    PetscCheck(status >= 0, PETSC_COMM_SELF, PETSC_ERR_LIB, "%s", ftckpt_last_error());
    if (status == FTCKPT_OK && rank == 0)
        printf("resuming at step %d\n", (int)step);
    PetscCall(TSSetStepNumber(ts, (PetscInt)step));
    PetscCall(TSSetTime(ts, progress.time));
    PetscCall(TSSetTimeStep(ts, progress.next_step));
    return PETSC_SUCCESS;
}

static int body(MPI_Comm comm, void *unused)
{
    (void)unused;
    DM grid;
    Vec u;
    TS ts;
    TSConvergedReason reason;
    PetscReal norm;
    int rank;
    MPI_Comm_rank(comm, &rank);
    PetscCall(DMDACreate2d(comm, DM_BOUNDARY_PERIODIC, DM_BOUNDARY_PERIODIC, DMDA_STENCIL_STAR, 128,
                           128, PETSC_DECIDE, PETSC_DECIDE, 1, 1, NULL, NULL, &grid));
    PetscCall(DMSetUp(grid));
    PetscCall(
        DMDATSSetRHSFunctionLocal(grid, INSERT_VALUES, (DMDATSRHSFunctionLocalFn *)react, NULL));
    PetscCall(DMCreateGlobalVector(grid, &u));
    PetscCall(TSCreate(comm, &ts));
    PetscCall(TSSetDM(ts, grid));
    PetscCall(TSSetType(ts, TSRK));
    PetscCall(TSRKSetType(ts, TSRK5F));
    PetscCall(TSSetMaxSteps(ts, 1000));
    PetscCall(TSSetExactFinalTime(ts, TS_EXACTFINALTIME_STEPOVER));
    PetscCall(TSSetPostStep(ts, after_step));
    PetscCall(TSSetFromOptions(ts));

    series = rank == 0 ? ftckpt_fopen("norms.txt") : NULL;
    PetscCall(protect_and_restore(ts, u, rank));
    PetscCall(TSSolve(ts, u));

    PetscCall(TSGetConvergedReason(ts, &reason));
    PetscCall(VecNorm(u, NORM_2, &norm));
    if (reason != TS_CONVERGED_USER && rank == 0)
        printf("result: norm %.17g at time %.17g\n", norm, progress.time);
    PetscCall(TSDestroy(&ts));
    PetscCall(VecDestroy(&u));
    PetscCall(DMDestroy(&grid));
    return 0;
}

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    /* The real world includes the spares, and after a fault a dead rank. */
    PETSC_COMM_WORLD = MPI_COMM_SELF;
    PetscCall(PetscInitialize(&argc, &argv, NULL, NULL));
    int status = ftckpt_run(MPI_COMM_WORLD, body, NULL);
    PetscCall(PetscFinalize());
    MPI_Finalize();
    return status != 0;
}
