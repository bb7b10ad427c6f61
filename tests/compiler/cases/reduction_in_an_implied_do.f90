! A reduction stays inside the implied DO whose variable it uses.
program p
  implicit none
  real :: a(10000,4)
  integer :: j
  do j = 1, 4 ! device
    a(:,j) = j
  end do
  j = 1
  print *, (sum(a(:,j)), j = lbound(a,2) + 1, 4) ! host
end
