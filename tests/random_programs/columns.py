"""Column routines whose passes over the levels can be joined, or very nearly can."""

from random import Random

_MAIN = """
program main
  integer :: a(40, -1:14), b(40, -1:14), q(40, -1:14, 3), s(40), n = 40, m = 12
  do number = {first}, {last}
    a = reshape([(mod(i * 7, 23), i = 1, size(a))], shape(a))
    b = mod(a * 5, 19)
    q = spread(b, 3, 3) + 1
    s = 0
    select case (number)
{calls}
    end select
    print *, number, digest(a, size(a)), digest(b, size(b)), digest(q, size(q)), digest(s, n)
  end do
contains
  integer function digest(values, count)
    integer :: count, values(count)
    digest = 0
    do k = 1, count
      digest = mod(digest * 31 + values(k), 1000003)
    end do
  end function
end
"""
_ROUTINE = """
subroutine work{number}(n, m, a, b, q, s)
  integer :: a(n, -1:m + 2), b(n, -1:m + 2), q(n, -1:m + 2, 3), s(n)
  do i = 1, n ! device
    call column(a(i, :), b(i, :), q(i, :, :), s(i), i > 7)
  end do
contains
  subroutine column(a, b, q, s, is_wet)
    integer :: a(-1:), b(-1:), q(-1:, :), s, w(-1:m + 2), t, u, j, k, turn0, turn1, top
    logical :: is_wet
    w = 3
    t = s
    u = 1
    top = m
{body}
    s = mod(s + w(2) + w(m) + {results}, 97)
  end subroutine
end subroutine
"""


class _Column:
    def __init__(self, random):
        self.random = random
        self.daring = random.choice((0.03, 0.1, 0.25))

    def mostly(self, usual, *odd):
        return self.random.choice(odd if self.random.random() < self.daring else (usual,))

    def element(self, species):
        level = self.mostly("k", "k - 1", "k + 1", "k - 1", "k + 1", "2", "m + 1 - k", "k / 2", "u")
        name = self.random.choice("abqw")
        return f"q({level}, {self.random.choice(species)})" if name == "q" else f"{name}({level})"

    def statement(self, species):
        source = self.mostly(self.element(species), "t", "u", "k")
        value = f"mod({self.element(species)} * 2 + {source} + 1, 97)"
        update = f"{self.element(species)} = {value}"
        test = f"if (mod({self.element(species)}, 3) == 0)"
        return self.mostly(
            self.random.choice((update, update, f"{test} {update}")),
            f"t = {value}\n{self.element(species)} = t",
            f"{test} t = {value}",
            f"t = mod(t + {value}, 89)",
            f"u = 1 + mod({value}, 5)",
            f"if (mod({self.element(species)}, 11) == 0) exit",
        )

    def levels(self, species):
        span = self.mostly("1, m", "0, m - 1", "2, m + 1", "2, m", "1, top", "m, 1, -1", "1, m, 2")
        lines = [self.statement(species) for _ in range(self.random.choice((1, 1, 2)))]
        return "\n".join([f"do k = {span}", *lines, "end do"])

    def piece(self, depth):
        kind = self.random.choice(("pass",) * 6 + ("species", "between", "nested"))
        if kind == "species":
            return f"do j = 1, 3\n{self.levels(('j', 'j', 'j', '1'))}\nend do"
        if kind == "between":
            return self.random.choice(
                ("t = 5", "u = 2", "s = t", "s = a(3)", "w(1) = 7", "top = m - 1", "q(2, 1) = u")
            )
        if kind == "nested" and depth < 2:
            head, end = self.random.choice(
                (
                    ("if (is_wet) then", "end if"),
                    ("if (t > 4) then", "end if"),
                    (f"do turn{depth} = 1, m / 6", "end do"),
                    (f"do turn{depth} = 1, 2", "end do"),
                )
            )
            return f"{head}\n{self.body(depth + 1)}\n{end}"
        return self.levels("123")

    def body(self, depth=0):
        count = self.random.choice((1, 2, 3) if depth else (3, 4, 6))
        return "\n".join(self.piece(depth) for _ in range(count))


def columns_program(seed, numbers):
    routines = []
    for number in numbers:
        random = Random(f"columns/{seed}/{number}")
        body, results = _Column(random).body(), random.choice(("0", "t", "t + u"))
        routines.append(_ROUTINE.format(number=number, body=body, results=results))
    calls = "\n".join(f"    case ({n})\n      call work{n}(n, m, a, b, q, s)" for n in numbers)
    return "".join(routines) + _MAIN.format(first=numbers[0], last=numbers[-1], calls=calls)
