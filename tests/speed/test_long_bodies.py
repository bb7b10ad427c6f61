"""Loops with many arrays and long iterations, whose elements are held in registers."""

from support.devices import QUICK_POCL

COUNT = 36
FIELDS = [f"f{number}" for number in range(COUNT)]
UPDATES = "\n".join(
    f"      {a}(i, k) = mod({a}(i, k) + {b}(i, k) * scale + {a}(i, k - 1), 64.0d0)"
    for a, b in zip(FIELDS, FIELDS[1:] + FIELDS[:1], strict=True)
)
DECLARATIONS = "\n".join(f"  real(8), allocatable :: {name}(:, :)" for name in FIELDS)
STARTS = "\n".join(f"  call fill({name}, {n})" for n, name in enumerate(FIELDS))
RESULTS = "\n".join(f"  call show({name})" for name in FIELDS)
MODULE = f"""
module state
  real(8) :: scale = 3
  integer :: shift = 1
{DECLARATIONS}
contains
  subroutine column(i, last, levels, edge, level, other)
    real(8) :: edge(last, levels), other(:, :), work(levels, 2)
    integer :: level(:)
    work = 1
    do k = 2, levels
      if (i <= last) edge(i, k) = edge(i, k) + work(k - 1, 1)
      if (k < levels) then
        work(k, 2) = f1(i, k + 1)
        f1(i, k + 1) = f1(i, k + 1) + 1
      end if
      other(i, level(k)) = other(i, k) + 1
      work(k, 1) = other(i, k) + work(k, 2)
      f2(i, k - shift) = f2(i, k - 1) + 2
      if (f2(i, k - 1) > 30) f3(i, k) = 5
{UPDATES}
      if (i <= last) f0(i, k) = f0(i, k) + edge(i, k)
      if (f4(i, k) > 62) exit
      f5(i, k) = f5(i, k) + f4(i, k)
    end do
  end subroutine
end module
"""
MAIN = f"""
program main
  use state
  real(8), allocatable :: start(:, :), edge(:, :), other(:, :)
  read *, n, levels
  start = reshape([(mod(i * 7, 23), i = 1, n * levels)], [n, levels])
{STARTS}
  edge = start(:n - 5, :)
  other = start
  call step([(max(k - mod(k, 2), 1), k = 1, levels)])
{RESULTS}
  print *, sum(edge), sum(other * start)
contains
  subroutine fill(field, shift)
    real(8), allocatable :: field(:, :)
    integer :: shift
    field = start + shift
  end subroutine
  subroutine show(field)
    real(8) :: field(:, :)
    print *, sum(field * start)
  end subroutine
  subroutine step(level)
    integer :: level(:)
    do i = 1, n ! device
      call column(i, n - 5, levels, edge, level, other)
    end do
  end subroutine
end
"""


def test_held_elements_follow_every_store(port):
    result = port({"state.f90": MODULE, "main.f90": MAIN}, stdin="70 13", env=QUICK_POCL)
    assert any("mul.wide.u32" in unit.ptx for unit in result.units)


def test_an_array_of_unknown_size_keeps_long_offsets(port):
    terms = " &\n".join(f"+ {name}(i, 1)" for name in FIELDS)
    copies = "\n".join(f"  allocate ({name}, source=start)" for name in FIELDS)
    source = f"""
program main
{DECLARATIONS}
  real(8), allocatable :: start(:, :), large(:)
  large = [(i, i = 1, 300000)]
  start = reshape([(mod(i, 23), i = 1, 500)], [500, 1])
{copies}
  call gather(large, [(501 * i, i = 1, 500)])
  print *, f0(::50, 1)
contains
  subroutine gather(table, picks)
    real(8) :: table(*)
    integer :: picks(500)
    do i = 1, 500 ! device
      f0(i, 1) = table(picks(i)) {terms}
    end do
  end subroutine
end
"""
    code = "".join(unit.llvm_ir for unit in port(source).units)
    assert "mov.b64 $0" in code
    assert "mov.b32 $0" not in code
