! An assumed size has its declared lower bound.
subroutine s(n, k0, a)
  real a(n, k0:*)
  do i = 1, n ! device
    a(i, k0) = lbound(a, 2)
  end do
end
real a(10000, 2)
call s(10000, 5, a)
print *, a(1,1)
end
