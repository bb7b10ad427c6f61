program stencil
  use harness
  implicit none

  real(real64), allocatable :: a(:, :, :), b(:, :, :)
  real(real64) :: start
  integer :: i, j, k, batch, pair, file

  call read_command_line()
  allocate (a(nx, ny, nz), b(nx, ny, nz))
  do k = 1, nz
    do j = 1, ny
      do i = 1, nx
        a(i, j, k) = mod(i * i + 3 * j * j + 7 * k * k + i * j, 101)
        b(i, j, k) = a(i, j, k)
      end do
    end do
  end do

  do batch = 1, batches
    start = seconds()
    do pair = 1, sweeps / 2
      call diffuse(a, b)
      call diffuse(b, a)
    end do
    call print_sweep_time(start, a(2, 2, 2))
  end do

  if (field_file /= '-') then
    open (newunit=file, file=field_file, access='stream', status='replace')
    write (file) a
    close (file)
  end if

contains

  subroutine diffuse(old, new)
    real(real64), intent(in) :: old(nx, ny, nz)
    real(real64), intent(inout) :: new(nx, ny, nz)
    integer :: i, j, k

    do k = 2, nz - 1
      do j = 2, ny - 1
        do i = 2, nx - 1
          new(i, j, k) = 0.4_real64 * old(i, j, k) + 0.1_real64 * ( &
            old(i - 1, j, k) + old(i + 1, j, k) + old(i, j - 1, k) + old(i, j + 1, k) + &
            old(i, j, k - 1) + old(i, j, k + 1))
        end do
      end do
    end do
  end subroutine diffuse

end program stencil
