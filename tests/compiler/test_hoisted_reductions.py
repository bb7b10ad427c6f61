"""Reductions inside statements that the host runs."""


def test_reductions_in_output_conditions_and_calls_run_on_the_device(port):
    port("""
program main
  implicit none
  real(8), allocatable :: a(:, :), b(:, :)
  integer :: i, j, n
  allocate (a(100, 90), b(100, 90))
  a = reshape([(mod(i * i, 17), i = 1, 9000)], [100, 90])
  b = 0
  print *, 'it''s; (', sum(a), ' ! ', maxval(a), maxloc(a) ! device
  n = 0
  relax: do while (maxval(abs(a - b)) > 1) ! device
    b = b + 0.5d0 * (a - b); n = n + 1
    if (mod(n, 2) == 0) write (*, '(f12.2)') sum(b) ! device
    if (any(b > 15.5d0)) exit relax ! device
  end do relax
  if (count(a > 3) > 10) then ! device
    print *, (sum(a(:, j)), j = 1, 2) ! host
    b = 1 ! device
  end if
  call show(minval(a + b), n) ! device
  do 10 i = 1, 2
10 print *, i, sum(a * i) ! device
contains
  subroutine show(x, k)
    real(8) :: x
    integer :: k
    print *, x, k
  end subroutine
end program
""")


def test_a_reduction_is_not_moved_ahead_of_a_side_effect_or_a_guard(port):
    port("""
program main
  implicit none
  integer :: a(5000)
  integer, allocatable :: never(:)
  a = 1 ! device
  print *, bump(), sum(a) ! host
  if (allocated(never)) print *, sum(never) ! host
contains
  integer function bump()
    a(7) = 100
    bump = 0
  end function
end program
""")


def test_an_implicit_variable_is_not_captured(port):
    port("""
program main
  integer :: a(5000)
  a = 2 ! device
  call keep(sum(a), kept)
  print *, kept
end program
subroutine keep(value, copy)
  integer :: value, copy
  copy = value
end subroutine
""")
