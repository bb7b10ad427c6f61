program main
  implicit none
  interface
    subroutine simulate() bind(c)
    end subroutine
  end interface
  call simulate()
end program
