"""A source's own functions of scalars, which are inlined as it is compiled."""

from support.commands import run, write_files

SOURCE = """
module fluxes
  implicit none
  real(8), parameter, private :: sixth = 1d0 / 6
  real(8), private :: hidden = 3
  real(8) :: floor_value = 0.25d0, table(0:3) = [1, 2, 4, 8]
  integer :: calls = 0
contains
  pure real(8) function limited(a, b) result(r)
    real(8), intent(in) :: a, b
    if (a * b <= 0) r = floor_value
    if (a * b > 0) r = sign(min(abs(a), abs(b)), a)
  end function
  real(8) function flux(left, centre, right, order)
    real(8) :: left, centre, right, i, u
    integer, value :: order
    i = centre - left; u = right - centre
    select case (order)
    case (1)
      flux = centre
    case default
      flux = centre + sixth * limited(i, u) * table(mod(order, 4))
    end select
    return
  end function
  elemental logical function is_steep(z)
    complex(8), intent(in) :: z
    is_steep = z%re > z%im
  end function
  real(8) function counted(x)
    real(8) :: x
    calls = calls + 1
    counted = x + calls
  end function
  real(8) function remembering(x)
    real(8) :: x, last = 0
    remembering = x + last
    last = x
  end function
  real(8) function changing(x)
    real(8) :: x
    x = x + 1
    changing = x
  end function
  real(8) function scaled(x)
    real(8) :: x
    scaled = x * hidden
  end function
  real(8) function weighted(x, k)
    real(8), parameter :: u(2) = [2, 3]
    real(8) :: x
    integer :: k
    weighted = x * u(k)
  end function
  subroutine advect(n, u, v)
    integer :: n, i
    real(8) :: u(n), v(n), hidden
    do i = 2, n - 1 ! device
      v(i) = flux(u(i - 1), u(i), order=mod(i, 5), right=u(i + 1))
      if (i > 2 .and. is_steep(cmplx(v(i), u(i), 8))) v(i) = limited(limited(v(i), 2d0), u(i))
    end do
    where (v > 1) v = v + limited(u(3), u(4)) ! device
    print *, v(::97)
    hidden = 5
    do i = 1, n ! device
      v(i) = scaled(u(i)) + hidden
    end do
    do i = 1, n ! device
      v(i) = v(i) + weighted(u(i), 1 + mod(i, 2))
    end do
    do i = 1, n ! device
      v(i) = v(i) + changing(u(i))
    end do
    do i = 1, n
      v(i) = v(i) + counted(u(i))
    end do
    do i = 1, n
      v(i) = v(i) + remembering(u(i))
    end do
  end subroutine
end module
program main
  use fluxes, only: advect
  real(8) :: u(3000), v(3000) = 0
  u = [(mod(i * i, 13) - 3, i = 1, 3000)]
  call advect(size(u), u, v)
  print *, v(::97), u(::97)
  do i = 1, 3000 ! device
    shift = i
    v(i) = shifted(u(i))
  end do
  print *, v(::97), shift
contains
  real(8) function shifted(x)
    real(8) :: x
    shifted = x + shift
  end function
end program
"""


def test_formulas_give_the_right_values(port):
    port(SOURCE)


def test_only_formulas_need_no_link(tmp_path):
    def verdicts(*options):
        command = ["kgen-gfortran", "-c", "a.f90", "-Wk,--verbose,--kernel-target=opencl", *options]
        remarks = run(command, tmp_path).stderr.splitlines()
        return {int(each.split(":")[1]): each.rpartition("[")[2][:-1] for each in remarks}

    write_files(tmp_path, {"a.f90": SOURCE})
    found = verdicts()
    assert [found[line] for line in (58, 62)] == ["offloaded"] * 2
    assert [found[line] for line in (65, 68, 71, 74, 77, 88)] == ["waits-for-link"] * 6
    assert verdicts("-Wk,--exclude-procedure=limited")[58] == "waits-for-link"
    assert verdicts("-fno-automatic")[58] == "waits-for-link"


def test_a_formula_sees_a_change_through_an_associate_name(port):
    port("""
module shifting
  integer :: shift = 1
contains
  integer function shifted(k)
    shifted = k + shift
  end function
  subroutine fill(a)
    integer :: a(3000)
    associate (same => shift)
      do i = 1, 3000 ! host
        same = i
        a(i) = shifted(i)
      end do
    end associate
  end subroutine
end module
program main
  use shifting
  integer :: a(3000)
  call fill(a)
  print *, a(::97)
end program
""")
