! A pointer that was never set must not be followed.
module m
  type ice_t; real, allocatable :: h(:); end type
  type state; logical :: has_ice; type(ice_t), pointer :: ice; real, allocatable :: t(:); end type
contains
  subroutine step(s)
    type(state) :: s
    do i = 1, size(s%t) ! host
      s%t(i) = s%t(i) + 1
      if (s%has_ice) s%t(i) = s%t(i) - s%ice%h(i)
    end do
  end subroutine
  subroutine dirty
    real(8), volatile :: junk(500)
    junk = 1.5
  end subroutine
  subroutine go
    type(state) :: s
    s%has_ice = .false.
    allocate(s%t(10000), source=1.0)
    call step(s)
    print *, s%t(1)
  end subroutine
end module
use m
call dirty
call go
end
