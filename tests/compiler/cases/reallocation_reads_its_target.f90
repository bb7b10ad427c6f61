! An array is not freed while the assignment to it still needs it.
program p
  implicit none
  type box; real, allocatable :: a(:); end type
  type(box), pointer :: s
  real, pointer :: q(:)
  real, allocatable :: a(:), b(:)
  integer :: i, n
  allocate(a(5), b(10000)); b = 0 ! device
  a = b + size(a) ! host
  print *, a(1), size(a)
  allocate(s); allocate(s%a(1000))
  do i = 1, 1000; s%a(i) = i; end do ! device
  q => s%a
  n = 900
  s%a = q(1:n) ! host
  print *, s%a(1:4), size(s%a)
end
