"""Numeric and bit intrinsics, conversions and complex arithmetic, at their edge values."""

import pytest

from support.porting import Port


def table(declarations: str, setup: str, result: str, cases: str, rows: int) -> str:
    """One loop that evaluates each expression of `cases` for every row, as one site is cheap."""
    expressions = [case.strip() for case in cases.replace("\n", ";").split(";") if case.strip()]
    body = "\n".join(f"    r(i, {n}) = {text}" for n, text in enumerate(expressions, start=1))
    shown = "\n".join(
        f'  print *, "{text}", &\n r(:, {n})' for n, text in enumerate(expressions, start=1)
    )
    return f"""
program main
  use, intrinsic :: ieee_arithmetic
  implicit none
  integer :: i
  {result} :: r({rows}, {len(expressions)})
  {declarations}
  do i = 1, {rows} ! device
    {setup}
{body}
  end do
{shown}
end program
"""


@pytest.mark.parametrize("kind", [1, 4, 8])
def test_integer_arithmetic_and_bits(port: Port, kind: int) -> None:
    declarations = f"""
  integer, parameter :: k = {kind}, bits = 8 * k
  integer(k), parameter :: top = huge(0_k)
  integer(k) :: xs(12) = [integer(k) :: 0, 1, -1, 7, -7, 100, -100, top, -top, 64, -64, 37]
  integer(k) :: ys(12) = [integer(k) :: 3, -3, 5, -2, 2, 7, -7, top, 9, -1, 1, 37]
  integer :: counts(12) = [0, 1, 2, 3, bits, bits - 1, 5, 1, bits, 0, bits - 1, 4]
  integer(k) :: x, y
  integer :: s, p"""
    cases = """
        abs(x); sign(x, y); sign(y, x); x / y; mod(x, y); modulo(x, y); dim(x / 2_k, y / 2_k)
        max(x, y, -3_k); min(x, y, 3_k, 90_k); -x; (x / 64_k)**0; mod(x, 3_k)**3; y**(-1)
        int(x, 8) / 3 + y / 2; merge(x, y, x < y); huge(x); digits(x) + range(x) + kind(x)
        iand(x, y); ior(x, y); ieor(x, y); not(x); and(x, y); or(x, y); xor(x, y)
        ishft(x, s); ishft(x, -s); shiftl(x, s); shiftr(x, s); shifta(x, s)
        lshift(x, p); rshift(x, p); ishftc(x, s); ishftc(x, -s); ishftc(x, mod(s, 5) - 2, 5)
        ibset(x, p); ibclr(x, p); merge(1, 0, btest(x, p)); ibits(x, p / 2, bits / 2)
        ibits(x, 0, p); popcnt(x); poppar(x); leadz(x); trailz(x); bit_size(x); storage_size(x)
        maskl(s, k); maskr(s, k); merge_bits(x, y, 85_k); dshiftl(x, y, s); dshiftr(x, y, s)
        merge(1, 0, bge(x, y)) + merge(2, 0, bgt(x, y)); merge(1, 0, ble(x, y) .neqv. blt(x, y))
        iand(x, int(z'3C', k)); ior(x, int(b'101', k)); ieor(x, int(o'17', k))
    """
    setup = "x = xs(i); y = ys(i); s = counts(i); p = min(s, bits - 1)"
    port(table(declarations, setup, "integer(8)", cases, 12))


@pytest.mark.parametrize("kind", [4, 8])
def test_exact_real_intrinsics(port: Port, kind: int) -> None:
    declarations = f"""
  integer, parameter :: k = {kind}
  real(k) :: xs(14) = [real(k) :: 0, -0.0, 0.5, -0.5, 1.5, -1.5, 2.5, -2.5, 7.3_k, -7.3_k, &
                       nearest(0.5_k, -1.0), 8388609, 1e-20_k, -6]
  real(k) :: ys(14) = [real(k) :: 1, 2, -0.25, 3, -2, 0.7_k, 2.5, -9, -2, 2, 5, 0.1_k, -1, 3]
  real(k) :: x, y"""
    cases = """
        abs(x); sign(y, x); sign(x, y); aint(x); anint(x); nint(x); nint(x, 8); int(x)
        floor(x); ceiling(x); floor(x, 8); ceiling(y, 2); int(y, 1); mod(x, y); modulo(x, y)
        dim(x, y); max(x, y, 0.3_k); min(x, y, 0.3_k); sqrt(abs(x)); x / y; 1 / y; x * y + y
        x / 3; x * 0.1; x * 0.1d0; real(x); dble(x); real(i * 16777217, k); aint(x, 4); anint(y, 8)
        x**2; y**(-1); -x**2; 0 - x; -x; x + 0; x * 0; merge(x, y, x >= y); i / 2 * y; y * i / 2
        exponent(x); fraction(x); scale(x, i - 5); set_exponent(x, 3); spacing(x); rrspacing(x)
        nearest(x, y); epsilon(x); tiny(x) * y; huge(x) / 1e30; precision(x) + radix(x)
        maxexponent(x) + minexponent(x); transfer(x, 0_k); transfer(transfer(y, 0_k) + 1_k, x)
    """
    port(table(declarations, "x = xs(i); y = ys(i)", "real(8)", cases, 14))


@pytest.mark.parametrize(("kind", "rtol"), [(4, 2e-6), (8, 1e-14)])
def test_mathematical_functions(port: Port, kind: int, rtol: float) -> None:
    declarations = f"integer, parameter :: k = {kind}\n real(k) :: x, p"
    cases = """
        sin(x); cos(x); tan(x); sin(1000 * x); asin(x); acos(x); atan(x); atan2(x, p - 1)
        atan(x, -p); sinh(x); cosh(x); tanh(20 * x); asinh(x); acosh(1 + p); atanh(x); exp(9 * x)
        log(p); log10(p); hypot(x, p); hypot(1e30_k * x, 1e30_k); erf(x); erfc(3 * x)
        gamma(p); log_gamma(p + 2); p**x; p**0.5; 2**x; x**i; p**(-i); x**3; x**7; 10.0**i
        (-p)**2.0; p**1.5_k
    """
    setup = "x = (i - 6) / 6.5_k; p = i * 0.37_k"
    port(table(declarations, setup, f"real({kind})", cases, 12), rtol=rtol)


def test_specific_names_of_fortran_77(port: Port) -> None:
    declarations = "real :: x\n double precision :: d\n integer :: m\n complex :: c\n complex(8) z"
    cases = """
        iabs(m); dabs(d); isign(3, m); dsign(2d0, d); idim(m, 1); ddim(d, 0.1d0); dprod(x, x)
        amod(x, 0.25); dmod(d, 0.25d0); max0(m, 1); min0(m, 1); amax1(x, 0.1); amin1(x, 0.1)
        dmax1(d, 0d0); dmin1(d, 0d0); amax0(m, 2); amin0(m, 2); max1(5 * x, 1.5); min1(5 * x, 1.5)
        float(m); dfloat(m); sngl(d); ifix(9 * x); idint(9 * d); idnint(9 * d); dint(9 * d)
        dnint(9 * d); dsqrt(d + 1); dexp(d); alog(x + 2); dlog(d + 2); alog10(x + 2); dlog10(d + 2)
        dsin(d); dcos(d); dtan(d); dasin(d); dacos(d); datan(d); datan2(d, 2d0); dsinh(d); dcosh(d)
        dtanh(d); derf(d); cabs(c); real(csqrt(c)); aimag(cexp(c)); real(clog(c)); real(csin(c))
        real(ccos(c)); dimag(z); dreal(z); cdabs(z); dimag(dconjg(z)); imag(c)
    """
    setup = "m = i - 6; x = m / 6.5; d = m / 6.5d0; c = cmplx(x, 1.0); z = dcmplx(d, 2d0)"
    port(table(declarations, setup, "real(8)", cases, 12), rtol=2e-6)


def test_nan_infinity_and_denormals(port: Port) -> None:
    declarations = """
  integer :: patterns(10) = [int(z'7FC00000'), int(z'7F800000'), -8388608, 0, -huge(0) - 1, 1, &
                             int(z'007FFFFF'), int(z'7F7FFFFF'), int(z'3F800000'), -1082130432]
  real :: x"""
    cases = """
        x + 1; x - x; x * 0; x / x; 1 / x; x * 0.5; x * 2; abs(x); sqrt(x); aint(x); anint(x)
        dble(x); merge(1, 0, x == x); merge(1, 0, x /= x); merge(1, 0, .not. (x < 1))
        merge(1, 0, x >= 1); merge(1, 0, isnan(x)); merge(1, 0, ieee_is_nan(x))
        merge(1, 0, ieee_is_finite(x)); merge(1, 0, x > 0); merge(x, 2.0, x > 2); x**0; x**2
    """
    port(table(declarations, "x = transfer(patterns(i), x)", "real(8)", cases, 10))


def test_logicals_of_every_kind(port: Port) -> None:
    declarations = "logical(1) :: p\n logical(2) :: q\n logical(8) :: t"
    cases = """
        p .and. q; p .or. q .and. t; .not. p .eqv. q; p .neqv. t; p .xor. q; logical(t, 1)
        .not. (p .or. t); merge(logical(p), logical(q), t); p .eqv. q .or. t; i .gt. 3 .and. .true.
        i.eq.2.or.1.eq.i; i >= 2.5; i == 4_8
    """
    setup = "p = btest(i, 0); q = btest(i, 1); t = btest(i, 2)"
    port(table(declarations, setup, "logical(1)", cases, 16))


@pytest.mark.parametrize(("kind", "rtol"), [(4, 5e-6), (8, 1e-13)])
def test_complex_arithmetic(port: Port, kind: int, rtol: float) -> None:
    declarations = f"""
  integer, parameter :: k = {kind}
  complex(k), parameter :: unit = (0, 1)
  complex(k) :: z, w, v"""
    cases = """
        z + w; z - w; z * w; z / w; -z; z * 2; 2.5 / w; z / 3; z + i; unit * z; z * (1.5, -2)
        conjg(z); abs(z); real(z); aimag(z); z%re - z%im; cmplx(i, kind=k); cmplx(z, kind=k)
        v; int(z)
        cmplx(0.1d0 * i, 0.3d0); z**2; z**3; w**(-2); w**(i - 6); w**0.5; w**z; 2**z; sqrt(z)
        sqrt(cmplx(-i, 0, k)); sqrt(conjg(cmplx(-i, 0, k))); exp(z); log(w); sin(z); cos(z)
        tan(z); sinh(z); cosh(z); tanh(z); merge(z, w, z == conjg(z)); merge(1, 0, z /= w)
        abs(w * (huge(1.0_k) / 16)); (w * (huge(1.0_k) / 64)) / (conjg(w) * (huge(1.0_k) / 64))
    """
    setup = "z = cmplx(i - 4, 6 - i, k) / 3; w = cmplx(5 - i, 0.7_k, k); v = z; v%im = i; v = v * v"
    port(table(declarations, setup, f"complex({kind})", cases, 12), rtol=rtol, atol=rtol * 2)


def test_complex_arrays(port: Port) -> None:
    port("""
program main
  implicit none
  complex(8) :: z(20), w(20), total
  complex :: single(20)
  real(8) :: x(20)
  integer :: i
  do i = 1, 20 ! device
    z(i) = cmplx(i, 3 - i, 8)
  end do
  w = conjg(z(20:1:-1)) * z ! device
  z(2:) = z(:19) * (0, 1) ! device
  single = w ! device
  x = z%im + real(w) ! device
  w%re = x ! device
  total = (1, 1)
  do i = 1, 20 ! device
    total = total + z(i) * w(i)
    z(i) = cmplx(aimag(z(i)), real(z(i)), 8)
  end do
  print *, total
  do i = 1, 20 ! device
    total = total + z(i)
  end do
  print *, total
  total = dot_product(z, w) + sum(z) + product(z(1:10)) ! device
  print *, z, w, single, x, total
end program
""")


def test_inquiries_inside_a_loop(port: Port) -> None:
    port("""
program main
  implicit none
  integer :: r(12, 6)
  real :: fixed(-2:3, 5:4)
  real, allocatable :: heap(:, :), never(:)
  real, pointer :: p(:) => null()
  allocate (heap(-4:2, 0:8))
  call inquire(heap, heap)
  print *, r
contains
  subroutine inquire(plain, shifted)
    real :: plain(:, :), shifted(3:, -1:)
    integer :: i, d
    do i = 1, 12 ! device
      d = 1 + mod(i, 2)
      r(i, 1) = size(heap) + 100 * size(heap, 2) + 10000 * size(heap, d)
      r(i, 2) = lbound(heap, d) + 100 * lbound(plain, d) + 10000 * lbound(shifted, d)
      r(i, 3) = ubound(heap, d) + 100 * ubound(plain, d) + 10000 * ubound(shifted, dim=d)
      r(i, 4) = lbound(fixed, 2) + 10 * ubound(fixed, 2) + 100 * size(fixed)
      r(i, 5) = size(heap(0, i:3:-2)) + 10 * lbound(heap(0:, :), 1) + 100 * sum(shape(plain))
      r(i, 6) = merge(1, 0, allocated(never)) + merge(2, 0, allocated(heap)) &
                + merge(4, 0, associated(p)) + 10 * sum(ubound(heap))
    end do
  end subroutine
end program
""")
