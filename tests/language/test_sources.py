"""Sources as people save them, and text that a parser easily gets wrong."""

from support.porting import Port


def routine(name: str) -> str:
    return f"""subroutine {name}(k)
  integer :: k(12), i
  do i = 1, 12 ! device
    k(i) = k(i) * 2 + &
      i
  end do
  print *, '{name}', k
end subroutine
"""


def caller(*names: str) -> str:
    calls = "".join(f"call {name}(k)\n" for name in names)
    return f"program main\ninteger :: k(12) = 1\n{calls}end program\n"


def test_encodings_and_file_names(port: Port) -> None:
    latin = "! température, 5 °C\n" + routine("latin").replace("'latin'", "len('é\x85')")
    files = {
        "crlf.f90": routine("crlf").replace("\n", "\r\n").encode(),
        "tabs.f90": routine("tabs").replace("  ", "\t").replace(" = ", "\t=\t"),
        "mark.f90": b"\xef\xbb\xbf" + routine("mark").encode(),
        "latin.f90": latin.encode("latin-1"),
        "utf8.f90": "! Δt → 0 \u2028 \f\n\f\n" + routine("utf8").rstrip(),
        "Upper.F90": routine("upper")
        .upper()
        .replace("DEVICE", "device")
        .replace("K(I) =", "k(I)="),
        "my model/it's a file.f90": routine("spaces"),
        "main.f90": caller("crlf", "tabs", "mark", "latin", "utf8", "upper", "spaces"),
    }
    port(files)


def test_fixed_form_layouts(port: Port) -> None:
    cards = [
        "      SUBROUTINE CARDS(K)",
        "      INTEGER K(12)",
        "      DO 10 I = 1, 12",
        "      K(I) = K(I) + 1",
        "     1  0 * I".ljust(70) + "+1",
        "*     A COMMENT, THEN A BLANK CARD",
        "",
        "     $2",
        " 1 0  C O N T I N U E",
        "      PRINT *, K, 'TO THE END OF THE CARD",
        "     +!'",
        "      END",
    ]
    numbered = "".join(f"{card:72}CRD{10 * n:05}\r\n" for n, card in enumerate(cards, start=1))
    tabs = (
        "\tsubroutine tabs(k)\n\tinteger k(12)\n\tdo 10 i = 1, 12\n\tk(i) = k(i) +\n"
        "\t1 3 * i\n10\tcontinue\n\tprint *, k\n\tend\n"
    )
    # Nothing here shows that it is fixed form, but for the suffix and the cut at column 72.
    unclear = f"""\
      subroutine unclear(k)
      integer k(12), my var
      my var = 2
      {"do i = 1, 12":66}&
     &, 1
      {"k(i) = k(i) + myvar":66}* 9
      enddo
      call holl(k, 6Ha!b;'c)
      end
      subroutine holl(k, text)
      integer k(12)
      do 1 i = 1, 12; k(i) = k(i) + 1
    1 continue
      write (*, 2) k
    2 format (5Hit's!, 12i5)
      end
"""
    files = {
        "cards.f": numbered,
        "tabs.for": tabs,
        "unclear.f": unclear,
        "main.f90": caller("cards", "tabs", "unclear"),
    }
    sites = [("cards.f", 3), ("tabs.for", 3), ("unclear.f", 4), ("unclear.f", 12)]
    port(files, flags=["-std=legacy"], device=sites)


def test_free_form_that_looks_like_fixed_form(port: Port) -> None:
    port("""
      program main
      integer c(12), d
      d = 2
      do i = 1, 12 ! device
c(i) = i
     c(i) = c(i) * d
      end do
      print *, c
      end
""")


def test_several_statements_on_a_line_and_continuations(port: Port) -> None:
    port(f"""
program main
  integer :: a(12), b(12), i, n; n = 12; do i = 1, n; a(i) = i; end do; print *, a ! device
  print *, 'a;b ! c & d'; b = a * 2; print *, "it""s", b ! device
  do i = 1, n ! device
    a(i) = a(i) + 1&
      ! a comment in between
      &0 * b& ! and one after

      &(i)
  enddo; n = 3;; print *, 'split &
    &text'
  a = a + 1; b = b + a ! device
  {"if (n == 3) a = a + b":121}; n = 4 ! device
  if (n == 4) then; b = -b; else; b = 0; endif ! device
  print *, a, b, n; end
""")


def test_preprocessed_and_included_text(port: Port) -> None:
    files = {
        "loops.h": "#define EACH(i) do i = 1, N\n#define SQUARE(x) ((x) * (x))\n",
        "inc/whole.inc": "do i = 1, 12 ! device\n  b(i) = b(i) + a(i)\nend do\n",
        "inc/body.inc": "a(i) = a(i) + 1\ninclude 'deeper.inc'\n",
        "inc/deeper.inc": "a(i) = a(i) * 2\n",
        "hashed.h": "a = a - b ! device\n",
        "main.F90": """
#include "loops.h"
program main
  integer :: a(N), b(N) = 0, i
  EACH(i) ! device
#ifdef MISSING
    a(i) = 0
#else
    a(i) = SQUARE(i + 1) + __LINE__
#endif
  end do
  include 'whole.inc'
  do i = 1, N ! device
    INCLUDE "body.inc" ! a comment
  end do
  include 'whole.inc'
#include "hashed.h"
  print *, a, b, __FILE__
end program
""",
    }
    port(files, flags=["-DN=12", "-Iinc"])


def test_a_main_program_without_a_program_line(port: Port) -> None:
    port("""
module before
contains
  subroutine first(k)
    integer k(12)
    k = 4 ! device
  end subroutine
end module
use before
integer k(12)
call first(k)
do i = 1, 12 ! device
  k(i) = k(i) + i
end do
call after(k)
print *, k
end
subroutine after(k)
  integer k(12)
  k = k * 2 ! device
end
""")


def test_forms_that_gfortran_accepts(port: Port) -> None:
    port("""
program main
  implicit none (type, external)
  real(kind=8)x(12)
  integer i, j/3/, k(12)/12*2/
  real*8 y
  doubleprecision d
  character*4 text, other*(2)
  byte small
  integer, dimension(12) :: a_name_that_is_as_long_as_the_standard_allows_it_to_be_63_chars
  namelist /group/ y, j
  small = 3
  do i = 1, 12 ! device
    y = i
    d = 1.d0 + .5e+1 + 2.E0_8 + 1d-1
    x(i) = y * -2.0 + y ** -j * 4 - -d + k(i) / +2 * small + 2 * -i ** 2 + 8 / -2 * i
    if (i.eq.1.or.2..lt.y) x(i) = x(i) + 1.e0
    a_name_that_is_as_long_as_the_standard_allows_it_to_be_63_chars(i) = i
  end do
  write (*, group)
  print *, x, a_name_that_is_as_long_as_the_standard_allows_it_to_be_63_chars
end program
""")


def test_coarrays_do_not_stop_other_loops(port: Port) -> None:
    source = """
program main
  integer, save :: shared(12)[*], a(12)
  do i = 1, 12
    shared(i)[1] = i * this_image()
  end do
  sync all
  do i = 1, 12 ! device
    a(i) = i
  end do
  a = a + shared
  critical
    a = a + shared(:)[1]
  end critical
  print *, a
end program
"""
    port(source, flags=["-fcoarray=single"])


def test_long_and_deep_expressions(port: Port) -> None:
    terms = [f"{n % 7} * b({n % 12 + 1})" for n in range(400)]
    long = " + &\n".join(" + ".join(terms[n : n + 8]) for n in range(0, 400, 8))
    deep = "i"
    for level in range(25):
        deep = f"{('max', 'min')[level % 2]}(abs( &\n{deep}), &\n b({level % 12 + 1}) + i)"
    labelled = "".join(f"do {n} i{n} = 1, 1\n" for n in range(1, 15))
    ends = "".join(f"{n} continue\n" for n in range(14, 0, -1))
    port(f"""
program main
  integer :: a(12), b(12) = [3, 1, 4, 1, 5, 9, 2, 6, 5, 3, 5, 8]
  do i = 1, 12 ! device
    a(i) = i + {long}
  end do
  do i = 1, 12 ! device
    a(i) = a(i) + {deep}
  end do
  do i = 1, 12 ! device
    {labelled} a(i) = a(i) + i14
    {ends}
  end do
  print *, a
end program
""")
