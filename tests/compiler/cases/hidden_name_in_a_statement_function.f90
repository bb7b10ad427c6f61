! A statement function uses its host's variable, not a local of that name.
program p
  real a(10000)
  f(x) = c * x
  c = 2
  call go
  print *, a(3)
contains
  subroutine go
    real c
    c = 100
    do i = 1, 10000 ! host
      a(i) = f(real(i)) + c
    end do
  end subroutine
end
