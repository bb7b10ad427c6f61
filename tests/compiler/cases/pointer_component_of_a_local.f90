! A store through a pointer component outlives the local structure.
program p
  implicit none
  type stats; real :: mass = -1; end type
  type view; type(stats), pointer :: s; real, pointer :: w(:); end type
  type(stats), target :: st
  real, target :: work(100)
  real :: a(100,100), b(100,100)
  a = 1; work = 0
  call go
  print *, st%mass, work(1), b(1,1)
contains
  subroutine go
    type(view) :: v, u
    integer :: i, j
    v%s => st
    u%w => work
    v%s%mass = sum(a) ! device
    do j = 1, 100 ! device
      do i = 1, 100
        u%w(i) = a(i,j) + j
      end do
      do i = 1, 100
        b(i,j) = u%w(101-i)
      end do
    end do
  end subroutine
end
