! A vibrating string, a piece on each rank. Recovers by relaunch.
program wave
    use mpi
    use ftckpt
    implicit none
    integer, parameter :: n = 200, steps = 100, dp = kind(1.0d0)
    real(dp), allocatable, target :: u(:), velocity(:)
    real(dp), target :: time
    real(dp) :: energy
    integer :: rank, ranks, left, right, step, i, ierr

    call MPI_Init(ierr)
    call MPI_Comm_rank(MPI_COMM_WORLD, rank, ierr)
    call MPI_Comm_size(MPI_COMM_WORLD, ranks, ierr)
    left = modulo(rank - 1, ranks)
    right = modulo(rank + 1, ranks)
    allocate (u(0:n + 1), velocity(n))
    u = [(sin(0.1_dp*i*(rank + 1)), i=0, n + 1)]
    velocity = 0
    time = 0
    step = 0

    call ftckpt_init(MPI_COMM_WORLD)
    call ftckpt_protect_all("string", u, velocity, time)
    call ftckpt_restore(step)
    if (ftckpt_resuming() .and. rank == 0) print '(a,i0)', "resuming at step ", step

    do while (step < steps)
        if (ftckpt_step(step) /= FTCKPT_OK) exit
        call MPI_Sendrecv(u(1), 1, MPI_DOUBLE_PRECISION, left, 0, u(n + 1), 1, &
                          MPI_DOUBLE_PRECISION, right, 0, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
        call MPI_Sendrecv(u(n), 1, MPI_DOUBLE_PRECISION, right, 1, u(0), 1, &
                          MPI_DOUBLE_PRECISION, left, 1, MPI_COMM_WORLD, MPI_STATUS_IGNORE, ierr)
        velocity = velocity + 0.5_dp*(u(0:n - 1) - 2*u(1:n) + u(2:n + 1))
        u(1:n) = u(1:n) + 0.5_dp*velocity
        time = time + 0.5_dp
        step = step + 1
    end do

    if (step == steps) then
        call MPI_Reduce(sum(velocity**2), energy, 1, MPI_DOUBLE_PRECISION, MPI_SUM, 0, &
                        MPI_COMM_WORLD, ierr)
        if (rank == 0) print '(a,es23.16,a,f0.1)', "result: energy", energy, " at time ", time
    end if
    call ftckpt_finalize()
    deallocate (u, velocity)
    call MPI_Finalize(ierr)
end program
