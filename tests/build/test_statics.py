from pathlib import Path

import pytest

from support.commands import HOST_COMPILER, run, write_files

SOURCES = {
    "fields.f90": """\
module fields
  integer :: before = 1, zeroed(3000), filled(2500) = 7, after = 2, small(100)
  integer, parameter :: constant(3000) = 5
  character(9000) :: text = 'abc'
  integer, save :: per_thread(3000)
  !$omp threadprivate(per_thread)
end module

block data
  common /preset/ p(2100)
  data p /2100*3.0/
end block data
""",
    "main.f90": """\
program main
  use fields
  common /shared/ s(2049)
  common /preset/ p(2100)
  integer, save :: saved(5000)
  external :: touch
  call touch(s, saved, zeroed, small, per_thread)
  print *, before, after, sum(filled), sum(constant), trim(text), sum(p), s(2049), saved(5000)
end program
""",
    "touch.c": """\
#include <stdint.h>
#include <stdio.h>

typedef struct { char *address; int64_t size, declared_size; } listed;
extern listed __start_kg_statics[] __attribute__((weak)), __stop_kg_statics[] __attribute__((weak));

void touch_(float *common, int *saved) {
    common[2048] = 4;
    saved[4999] = 6;
    for (listed *s = __start_kg_statics; s < __stop_kg_statics; s++) {
        fprintf(stderr, "%ld %ld %ld\\n", s->declared_size, s->size, (intptr_t)s->address % 4096);
        /* If the padding holds any other variable, the output changes. */
        for (int64_t at = s->declared_size; at < s->size; at++) s->address[at] = 0x55;
    }
}
""",
}


@pytest.mark.parametrize(
    "flags",
    ["-O0 -g", "-O2 -fPIC -fdata-sections", "-O2 -mcmodel=medium -mlarge-data-threshold=9000"],
)
def test_large_statics_get_pages_of_their_own(tmp_path: Path, flags: str) -> None:
    write_files(tmp_path, SOURCES)
    run(["cc", "-fPIC", "-c", "touch.c"], tmp_path)
    arguments = ["-fopenmp", *flags.split(), "fields.f90", "main.f90", "touch.o"]
    run([HOST_COMPILER, *arguments, "-o", "plain"], tmp_path)
    assert run(["kgen-gfortran", *arguments, "-o", "ported"], tmp_path).stderr == ""

    ported = run(["./ported"], tmp_path)
    assert ported.stdout == run(["./plain"], tmp_path).stdout
    listed = {tuple(map(int, row.split())) for row in ported.stderr.splitlines()}
    assert listed == {
        (12000, 12288, 0),  # zeroed
        (10000, 12288, 0),  # filled
        (9000, 12288, 0),  # text
        (8400, 12288, 0),  # /preset/
        (8196, 12288, 0),  # /shared/
        (20000, 20480, 0),  # saved
    }
    assert ported.stderr.count("12000 ") == 1  # neither the constant nor the thread's own
