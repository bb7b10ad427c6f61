"""Nests whose outer loop carries a recurrence, so that only another order can give them threads."""

from random import Random

_ROUTINE = """
subroutine work{number}(n, m, p, a, b, v)
  implicit none
  integer :: n, m, p, a(-4:34, -4:34), b(-4:34, -4:34), v(-4:34), w(-4:34), i, j, k, t
{body}
end subroutine
"""
_MAIN = """
program main
  integer :: a(-4:34, -4:34), b(-4:34, -4:34), v(-4:34), number, size
  integer :: sizes(3, 5) = reshape([29, 23, 3, 9, 30, 2, 1, 17, 1, 12, 0, 2, -3, 5, 0], [3, 5])
  do number = {first}, {last} ! host
    do size = 1, 5 ! host
      call random_seed() ! which no kernel can do
      call start(a, b, v)
      select case (number)
{calls}
      end select
      print *, number, digest(a), digest(b), digest(spread(v, 1, 39))
    end do
  end do
contains
  subroutine start(a, b, v)
    integer :: a(39 * 39), b(39 * 39), v(39), state
    state = number + size
    do i = 1, 39 * 39
      state = mod(state * 75 + 74, 65537)
      a(i) = mod(state, 97)
      b(i) = mod(state, 89)
      v(1 + mod(i, 39)) = mod(state, 83)
    end do
  end subroutine
  integer function digest(field)
    integer :: field(39 * 39)
    digest = 0
    do i = 1, 39 * 39
      digest = mod(digest * 31 + field(i), 1000003)
    end do
  end function
end program
"""


class _Sweep:
    def __init__(self, random):
        self.pick, self.chance = random.choice, lambda share: random.random() < share
        # Dependences along one direction leave parallel lines; any others need wavefronts.
        self.direction = self.pick((None, None, None, (0, 1), (1, 1), (-1, 1), (2, 1), (1, 2)))
        self.field = self.pick("aaab")

    def element(self, is_target=False):
        if self.direction:
            times = 0 if is_target else self.pick((-1, -1, -1, 0, 1))
            di, dj = (times * step for step in self.direction)
        else:
            di, dj = self.pick(((0, 0),) * (9 if is_target else 1) + ((-1, 0), (0, -1)) * 2)
        if self.chance(0.08):
            di, dj = self.pick((-2, -1, 0, 1, 2)), self.pick((-1, 0, 1))
        usual = f"{self.pick('aaab')}(i + ({di}), j + ({dj}))"
        odd = ("v(i)", "v(j)", "a(j, i)", "a(i + p, j)", "b(1 + mod(v(i), 9), j)", "a(i / 2, j)")
        return self.pick(odd) if self.chance(0.06) else usual

    def value(self, *others):
        terms = [*others, self.element(), f"3 * {self.element()}", self.pick(("i", "2 * j", "1"))]
        terms += [] if self.direction else [f"{self.field}(i - 1, j)", "a(i, j - 1)"]
        return f"modulo({' + '.join(terms)}, 97)"

    def statement(self, *others):
        target, value = self.element(is_target=True), self.value(*others)
        forms = (
            f"t = {value}\n{target} = t",
            f"if (mod({self.element()}, 3) /= 0) {target} = {value}",
            f"if (i /= j + p) {target} = {value}",
        )
        return self.pick(forms) if self.chance(0.3) else f"{target} = {value}"

    def span(self):
        odd = ("j, n", "1, j", "n, 1, -1", "1, n, 2", "2, n + 1", "max(1, j - 5), min(n, j + p)")
        return self.pick(odd) if self.chance(0.4) else "1, n"

    def piece(self):
        kind, span = self.pick(("loop",) * 5 + ("work array", "edge", "section")), self.span()
        if kind == "work array":
            first = f"do i = {span}\nw(i) = {self.value()}\nend do"
            used = self.pick(("w(i)", "w(i)", "w(i)", "w(i) + w(i)"))
            return f"{first}\ndo i = {span}\n{self.statement(used)}\nend do"
        if kind == "edge":
            return self.pick(("a(0, j) = v(j)", "v(j) = a(n, j)", "a(j, j) = b(j, j - 1)"))
        if kind == "section":
            di, dj = self.direction or (1, 1)
            return f"b(1:n, j) = modulo(a(1 - ({di}):n - ({di}), j - {dj}) + b(1:n, j), 97)"
        lines = [self.statement() for _ in range(self.pick((1, 1, 2)))]
        return "\n".join([f"do i = {span}", *lines, "end do"])

    def nest(self):
        span = self.pick(("1, m",) * 5 + ("m, 1, -1", "2, m, 2", "1, min(m, n)"))
        pieces = "\n".join(self.piece() for _ in range(self.pick((1, 1, 1, 2, 2, 3))))
        nest = f"do j = {span}\n{pieces}\nend do"
        return f"do k = 1, p\n{nest}\nend do" if self.chance(0.15) else nest


def sweeps_program(seed, numbers):
    routines = (
        _ROUTINE.format(number=number, body=_Sweep(Random(f"sweeps/{seed}/{number}")).nest())
        for number in numbers
    )
    sizes = "sizes(1, size), sizes(2, size), sizes(3, size)"
    calls = "\n".join(f"      case ({n})\n        call work{n}({sizes}, a, b, v)" for n in numbers)
    return "".join(routines) + _MAIN.format(first=numbers[0], last=numbers[-1], calls=calls)
