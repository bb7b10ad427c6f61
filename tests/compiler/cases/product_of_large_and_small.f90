! A product does not overflow where the loop's own order would not.
real a(10000)
a(1::2) = 4; a(2::2) = 0.25 ! device
p = 1
do i = 1, 10000 ! device
  p = p * a(i)
end do
print *, p
end
