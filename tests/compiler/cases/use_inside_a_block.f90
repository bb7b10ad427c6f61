! A name that a BLOCK imports is not the procedure's variable.
module m
  real :: s
end module
real a(10000), s
a = 1; s = 0 ! device
do i = 1, 10000 ! device
  a(i) = a(i) + 1; s = s + 1
end do
block
  use m
  s = 5
end block
print *, s
end
