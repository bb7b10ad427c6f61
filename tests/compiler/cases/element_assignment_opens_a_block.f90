! The first statement of a BLOCK is never a statement function.
subroutine s(n, field, v)
  implicit none
  integer :: n
  real :: field(n), v(n)
  associate (u => field)
    block
      integer :: i
      u(n) = 0.0
      do i = 1, n ! device
        v(i) = u(i) + 1
      end do
    end block
  end associate
end
real :: f(10000) = 3, v(10000)
call s(10000, f, v)
print *, v(1), v(10000)
end
