#define WARMING 1.0
module heat
  implicit none
  include 'size.inc'
  real :: temperature(n) = 0
contains
  subroutine warm()
    integer :: i
    do i = 1, n
      temperature(i) = temperature(i) + WARMING
    end do
  end subroutine
end module
