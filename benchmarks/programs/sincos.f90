program sine_plus_cosine
  use harness
  implicit none

  real, allocatable :: x(:, :, :), y(:, :, :), z(:, :, :)
  real(real64) :: start
  integer :: i, j, k, position, batch, sweep, file

  call read_command_line()
  allocate (x(nx, ny, nz), y(nx, ny, nz), z(nx, ny, nz))
  ! The same values as in references.cu.
  do k = 1, nz
    do j = 1, ny
      do i = 1, nx
        position = i - 1 + nx * (j - 1 + ny * (k - 1))
        x(i, j, k) = mod(position, 1009) / 128.0
        y(i, j, k) = mod(position, 997) / 128.0
      end do
    end do
  end do

  do batch = 1, batches
    start = seconds()
    do sweep = 1, sweeps
      call evaluate(x, y, z)
    end do
    call print_sweep_time(start, real(z(1, 1, 1), real64))
  end do

  if (field_file /= '-') then
    open (newunit=file, file=field_file, access='stream', status='replace')
    write (file) z
    close (file)
  end if

contains

  subroutine evaluate(x, y, z)
    real, intent(in) :: x(nx, ny, nz), y(nx, ny, nz)
    real, intent(out) :: z(nx, ny, nz)
    integer :: i, j, k

    do k = 1, nz
      do j = 1, ny
        do i = 1, nx
          z(i, j, k) = sin(x(i, j, k)) + cos(y(i, j, k))
        end do
      end do
    end do
  end subroutine evaluate

end program sine_plus_cosine
