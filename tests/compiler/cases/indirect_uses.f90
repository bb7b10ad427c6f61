! Values are read by BLOCK bounds, DEALLOCATE, pointers and finalisers, and past OpenMP copies.
module m
  type tally; real :: s = 0; contains; final :: report; end type
contains
  subroutine report(t)
    type(tally) :: t
    print *, 'final', t%s
  end subroutine
  subroutine step(a)
    real :: a(:)
    type(tally) :: t
    do i = 1, size(a) ! device
      a(i) = a(i) + 1; t%s = t%s + 1
    end do
  end subroutine
end module
program p
  use m
  implicit none
  type box; real, allocatable :: x(:); real, pointer :: total; end type
  type(box) :: t(3), v
  real :: a(10000), s
  real, target :: total
  integer :: k, i
  a = 1
  block
    integer :: n
    n = 0
    do i = 1, 10000 ! device
      a(i) = a(i) + 1; if (i < 3) n = n + 1
    end do
    block
      real :: w(n)
      print *, 'block', size(w)
    end block
  end block
  allocate(t(1)%x(1), t(2)%x(1), t(3)%x(1))
  k = 1
  do i = 1, 10000 ! device
    a(i) = a(i) + 1; if (i < 2) k = k + 1
  end do
  deallocate(t(k)%x)
  print *, 'deallocate', allocated(t(1)%x), allocated(t(2)%x)
  s = 0
  do i = 1, 10000 ! device
    a(i) = a(i) + 1; s = s + 1
  end do
  !$omp parallel private(s)
  s = 1
  !$omp end parallel
  print *, 'private', s
  total = 0; v%total => total
  do i = 1, 10000 ! device
    a(i) = a(i) + 1; v%total = v%total + 1
  end do
  print *, 'pointer', total
  call step(a)
end
