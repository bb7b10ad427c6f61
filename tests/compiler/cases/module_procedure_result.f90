! A separate module procedure's result has the bounds of its interface.
module m
  interface
    module function f(n, x) result(r)
      integer, intent(in) :: n
      real :: x(n)
      real :: r(n)
    end function
  end interface
end module
submodule (m) impl
contains
  module procedure f
    integer :: i
    r(n) = 0
    r(1:n-1) = 7 ! device
    do i = 1, n ! device
      x(i) = r(i) + 1
    end do
  end procedure
end submodule
use m
real x(10000), y(10000)
y = f(10000, x)
print *, x(1), y(1)
end
