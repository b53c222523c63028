! units [own]: rank 0 writes a line a step to series.0 and, with "own", to a unit of its own too.
module units_body
    use mpi_f08
    use ftckpt
    implicit none

contains

    integer function body(comm)
        type(MPI_Comm), intent(in) :: comm
        integer :: rank, step, series, own, raw
        logical :: has_own

        call MPI_Comm_rank(comm, rank)
        has_own = rank == 0 .and. command_argument_count() > 0
        if (has_own) then
            open (newunit=own, file="series.1", position="append")
            call ftckpt_protect_file("series.1")
            write (own, '(a)') "head"
        end if
        if (rank == 0) then
            call ftckpt_fopen("series.0", series)
            call ftckpt_fopen("raw", raw, form="unformatted")
            write (series, '(a)') "head"
        end if
        step = 0
        call ftckpt_restore(step)
        call ftckpt_expect(60, body)
        do while (step < 30)
            if (step == 10) then
                print *, "inside a statement", ftckpt_step(step)
            else if (ftckpt_step(step) /= FTCKPT_OK) then
                return
            end if
            if (rank == 0) write (series, '(a,i0,a)') "0 ", step, "  "
            if (rank == 0) write (raw) spread(step, 1, 50000)
            if (has_own) write (own, '(a,i0,a)') "0 ", step, "  "
            if (rank == 0 .and. mod(step, 4) == 3) flush (series)
            call MPI_Barrier(comm)
            step = step + 1
        end do
        if (rank == 0) call check_raw(raw, body)
    end function

    subroutine check_raw(raw, status)
        integer, intent(in) :: raw
        integer, intent(inout) :: status
        integer, save :: record(50000)
        integer :: reader, step, failure
        close (raw)
        open (newunit=reader, file="raw", form="unformatted", action="read")
        do step = 0, 29
            read (reader) record
            if (any(record /= step)) status = 3
        end do
        read (reader, iostat=failure) record
        if (.not. is_iostat_end(failure)) status = 3
        close (reader)
    end subroutine
end module

program units
    use units_body
    implicit none
    integer :: status
    call MPI_Init()
    call ftckpt_run(MPI_COMM_WORLD, body, status)
    call MPI_Finalize()
    if (status /= 0) stop 1
end program
