!> Writes the results to files.
module output
  use grid, only: dp, depth, n
  use ranks, only: rank, gathered
  implicit none
  private
  public :: write_picture, write_fields

contains

  !> The sea surface as a PPM image: red above its level at rest, and blue below.
  subroutine write_picture(path, h)
    character(*), intent(in) :: path
    real(dp), intent(in), contiguous :: h(:, :)
    real(dp), parameter :: full_colour = 0.35_dp ! m
    real(dp), parameter :: red(3) = [178, 24, 43], blue(3) = [33, 102, 172], white(3) = 247
    character(32) :: header
    character :: pixels(3, n)
    real(dp), allocatable :: whole(:, :)
    real(dp) :: level
    integer :: file, i, j

    allocate (whole, source=gathered(h))
    if (rank /= 0) return
    open (newunit=file, file=path, access='stream', status='replace', action='write')
    write (header, '("P6 ", i0, 1x, i0, " 255")') n, n
    write (file) trim(header), new_line(header)
    do j = n, 1, -1
      do i = 1, n
        level = tanh((whole(i + 1, j + 1) - depth) / full_colour)
        pixels(:, i) = char(nint(white + abs(level) * (merge(red, blue, level > 0) - white)))
      end do
      write (file) pixels
    end do
    close (file)
  end subroutine write_picture

  !> The three fields one after the other, halos included, as raw 8-byte reals.
  subroutine write_fields(path, h, u, v)
    character(*), intent(in) :: path
    real(dp), intent(in), contiguous :: h(:, :), u(:, :), v(:, :)
    real(dp), allocatable, dimension(:, :) :: whole_h, whole_u, whole_v
    integer :: file

    allocate (whole_h, source=gathered(h))
    allocate (whole_u, source=gathered(u))
    allocate (whole_v, source=gathered(v))
    if (rank /= 0) return
    open (newunit=file, file=path, access='stream', status='replace', action='write')
    write (file) whole_h, whole_u, whole_v
    close (file)
  end subroutine write_fields

end module output
