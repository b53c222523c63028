! items [strided]: Fortran variables of many kinds and a file, recovered in-job with mpi_f08.
module items_body
    use mpi_f08
    use ftckpt
    use, intrinsic :: iso_fortran_env, only: int64
    implicit none

    type particle
        real(8) :: x, y
        integer :: id
    end type

contains

    subroutine require(condition, number)
        logical, intent(in) :: condition
        integer, intent(in) :: number
        if (.not. condition) call MPI_Abort(MPI_COMM_WORLD, number)
    end subroutine

    subroutine try_strided()
        type(particle), target :: particles(5)
        real, target :: grid(4, 3)
        real, allocatable, target, save :: missing(:)
        integer :: status(5)
        call ftckpt_protect("columns", grid(:, 2:3), status(1))
        call ftckpt_protect("row", grid(1, :), status(2))
        call ftckpt_protect("component", particles%y, status(3))
        call ftckpt_protect("missing", missing, status(4))
        call ftckpt_protect_all("backwards", grid, grid(4:1:-1, 1), status=status(5))
        call require(status(1) == FTCKPT_OK .and. all(status(2:) == FTCKPT_ERR_ARGUMENT), 2)
        call require(index(ftckpt_last_error(), "backwards.2") > 0, 3)
    end subroutine

    integer function body(comm)
        type(MPI_Comm), intent(in) :: comm
        type(particle), target :: particles(3)
        complex(8), allocatable, target, save :: field(:, :, :), empty(:)
        character(len=5), target :: words(2)
        logical, target :: odd
        integer(int64) :: step, bytes, from_file
        integer :: rank, status, unit, seed

        body = 0
        call MPI_Comm_rank(comm, rank)
        if (allocated(field)) deallocate (field, empty)
        allocate (field(-1:2, 3, 2), empty(0))
        if (command_argument_count() > 0) call try_strided()
        call ftckpt_protect("field   ", field)
        call ftckpt_protect_all("rest", particles, words, odd, empty)

        step = 0
        call ftckpt_read_begin(step, status)
        if (status == FTCKPT_OK) then
            open (newunit=unit, file=ftckpt_path("step.bin"), form="unformatted", status="old")
            read (unit) from_file
            close (unit)
            call ftckpt_read_end(.true.)
            call ftckpt_stored_size("field", bytes)
            seed = int(step) + 100*rank
            call require(from_file == seed .and. bytes == 24*16 .and. ftckpt_resuming(), 4)
            call require(all(particles%id == seed) .and. all(field == cmplx(seed, -seed, 8)), 5)
            call require(words(2) == repeat(achar(65 + rank), 5) .and. (odd .eqv. mod(rank, 2) == 1), 6)
            if (rank == 0) print '(a,i0)', "restored ", step
        end if

        do while (step < 30)
            seed = int(step) + 100*rank
            particles = particle(1, 2, seed)
            field = cmplx(seed, -seed, 8)
            words = repeat(achar(65 + rank), 5)
            odd = mod(rank, 2) == 1
            status = ftckpt_due(step)
            if (status == FTCKPT_IS_DUE) then
                call ftckpt_write_begin(step)
                open (newunit=unit, file=ftckpt_path("step.bin"), form="unformatted")
                write (unit) int(seed, int64)
                close (unit)
                call ftckpt_write_end(.true., status)
            end if
            if (status /= FTCKPT_OK) return
            call MPI_Barrier(comm)
            step = step + 1
        end do
        if (rank == 0) print '(a)', "finished"
    end function
end module

program items
    use items_body
    implicit none
    integer :: status
    call MPI_Init()
    call ftckpt_run(MPI_COMM_WORLD, body, status)
    call MPI_Finalize()
    if (status /= 0) stop 1
end program
