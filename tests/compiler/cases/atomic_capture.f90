! Nothing may come between the two statements of an ATOMIC CAPTURE.
subroutine ticket(cnt, b, old)
  integer cnt(:), b, old
  !$omp atomic capture
  old = cnt(b)
  cnt(b) = cnt(b) + 1 ! host
  !$omp end atomic
end
print *, 1
end
