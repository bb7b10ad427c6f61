! A constant power is rounded once.
program p
  implicit none
  real(8), parameter :: c = 1.1d0**9, small = 10d0**(-25), sb = 0.3d0**7
  real, parameter :: t = 10.0**(-39), e = 10.0**(-15)
  real(8) :: a(10000)
  a = c;     print *, a(1) == c ! device
  a = small; print *, a(1) == small ! device
  a = sb;    print *, a(1) == sb ! device
  a = t;     print *, a(1) == t ! device
  a = e;     print *, a(1) == e ! device
end
