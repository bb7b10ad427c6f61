subroutine simulate() bind(c)
  use heat
  implicit none
  real, external :: total
  real :: energy
  call warm()
  energy = total(temperature, n)
  print '(f0.1)', energy
end subroutine
