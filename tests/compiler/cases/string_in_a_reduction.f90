! A character constant in a reduction keeps its value.
program p
  implicit none
  real :: a(10000)
  character(3) :: mode
  mode = 'wet'; a = 1 ! device
  print *, sum(a, mask = a > 0 .and. mode == 'wet')
end
