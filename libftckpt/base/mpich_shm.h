/* MPI's own shared memory, which must not outlive a launch that is killed. */
#ifndef LIBFTCKPT_BASE_MPICH_SHM_H
#define LIBFTCKPT_BASE_MPICH_SHM_H

/*
 * MPICH keeps its segments under names in /dev/shm until MPI_Finalize. This removes the names of
 * those mapped here, so every process of the job must be past MPI_Init.
 */
void mpich_shm_unlink(void);

#endif
