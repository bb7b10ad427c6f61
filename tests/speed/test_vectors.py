"""One-dimensional loops, whose threads move several elements at once where those are aligned."""

SOURCE = """
subroutine doubles(n, a, b, c)
  real(8) :: a(n), b(n), c(n), t
  do i = 1, n ! device
    t = a(i) + i * b(1)
    c(i) = t * t
    a(i) = t
  end do
end
subroutine singles(n, a, k)
  real :: a(n)
  integer :: k(n)
  do i = 1, n ! device
    a(i) = a(i) * 2 + k(i)
  end do
end
program main
  real(8), allocatable :: a(:), b(:), c(:)
  real, allocatable :: s(:)
  integer, allocatable :: k(:)
  read *, n
  k = [(mod(i, 7), i = 1, n + 9)]
  a = k; b = k; c = k; s = k
  do m = 1, 4
    call doubles(n - m, a(m), b, c(m))
    call doubles(n, a(m), b, c(1))
    call singles(n + m, s(m), k(m))
    call singles(n, s(1), k(m))
  end do
  print *, a(::97), c(::97), s(::97), a(n - 9:), c(n - 9:), s(n - 9:)
end
"""


def test_every_alignment_and_a_ragged_end(port):
    ptx = "".join(unit.ptx for unit in port(SOURCE, stdin="3075").units)
    for access in ("ld.global.v2.b64", "st.global.v2.b64", "st.global.v4.b32"):
        assert access in ptx
