! An assignment allocates an allocatable scalar.
program p
  implicit none
  real :: a(10000)
  real, allocatable :: s
  a = 1 ! device
  s = sum(a) ! host
  print *, allocated(s)
  if (allocated(s)) print *, s
end
