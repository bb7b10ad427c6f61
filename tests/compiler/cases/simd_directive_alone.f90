! With -fopenmp-simd, a launch may stand after a directive.
real a(10000)
!$omp simd
do i = 1, 10000 ! device
  a(i) = i
end do
print *, a(5)
end
