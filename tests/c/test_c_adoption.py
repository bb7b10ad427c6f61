"""Settings, limits and the report apply to C as they do to Fortran."""

from pathlib import Path

import pytest

from kgbuild.driver.commands.inspect import read_records
from kgbuild.report.calls import Outline, with_callers
from kgbuild.report.gathering import gather_report
from support.commands import run, write_files
from support.devices import device_targets
from support.placement import sites_run_on
from support.porting import run_on
from support.projects import assert_one_line_error

MODEL = """\
#include <stdio.h>
#include <stdlib.h>
enum { N = 400, M = 500 };
void sweep(double *row, int n);
static void Sweep_all(double *a) {
  for (int j = 0; j < M; j++) sweep(a + j * N, N);
}
static void disturb(double *a) {
  for (int i = 0; i < N * M; i++) a[i] = 1 + (rand() < 0);
}
static void advance(double *a) { disturb(a), Sweep_all(a); }
int main(void) {
  double *a = malloc(N * M * sizeof *a);
  for (int step = 0; step < 20; step++) advance(a);
  for (int i = 0; i < 100; i++) a[i] *= 2;
  printf("%.1f\\n", a[9]);
}
"""
SWEEP = """\
void sweep(double *row, int n) {
  for (int i = 1; i < n; i++) row[i] = row[i - 1] * row[i - 1] / row[i - 1] + row[i];
}
"""
ROWS, RANDOM, STEPS, SMALL = 6, 9, 14, 15


@pytest.fixture
def folder(tmp_path: Path) -> Path:
    write_files(tmp_path, {"model.c": MODEL, "sweep.c": SWEEP})
    return tmp_path


def build(folder: Path, *flags: str, check: bool = True):
    target = f"-Wk,--kernel-target={device_targets()[-1]}"
    return run(["kgen-gcc", "-O1", target, *flags], folder, check=check)


def test_the_report_follows_calls_and_advises_in_terms_of_c(folder: Path) -> None:
    build(folder, "model.c", "sweep.c")
    target = device_targets()[-1]
    assert run_on(target, folder / "a.out")[0].stdout == "20.0\n"
    report = gather_report(folder, [folder / f"profile-{target}.json"], most_ptx_bytes=0)
    statuses = {(f.name, loop.line): loop.status for f in report.files for loop in f.loops}
    assert statuses == {
        ("model.c", ROWS): "parallel",
        ("model.c", RANDOM): "host",
        ("model.c", STEPS): "outer",
        ("model.c", SMALL): "parallel",
        ("sweep.c", 2): "inlined",
    }
    moved = sum(each.to_host_bytes for each in report.transfers if each.line == RANDOM)
    assert moved > 15 * 400 * 500 * 8
    (advice,) = gather_report(folder, [], most_ptx_bytes=0).advice
    assert (advice.line, advice.remedy.split()[:3]) == (RANDOM, ["Call", "that", "function"])


def test_the_outline_sees_only_code() -> None:
    text = """\
#define TWICE(x) { \\
  leaf(x); }
void leaf(int), idle(void);
struct point { int x; };
__attribute__((noinline)) static int
middle(int (*f)(int)) __attribute__((cold))
{ if (f('}')) { puts("} idle()"); } /* idle(
  */ leaf(1); }
void top(void) { middle(0), solve_(); }  // idle()
"""
    outline = Outline(text.splitlines(), is_c=True)
    assert outline.lines_calling({"leaf", "idle"}) == [8]
    assert with_callers(["leaf"], [outline]) == {"leaf", "middle", "top"}
    assert with_callers(["solve"], [outline]) == {"solve", "top"}


def test_loops_can_be_excluded_forced_and_required(folder: Path) -> None:
    settings = f"[files.'model.c']\nexclude-loops = ['{ROWS}']\nforce-loops = ['{SMALL}']\n"
    write_files(folder, {"kernelgen.toml": settings})
    build(folder, f"-Wk,--require-loop=model.c:{SMALL}", "-flto", "model.c", "sweep.c")
    target = device_targets()[-1]
    result, profile = run_on(target, folder / "a.out", env={"KERNELGEN_POLICY": "auto"})
    assert (result.stdout, sites_run_on(profile, target)) == ("20.0\n", {("model.c", SMALL)})

    (folder / "kernelgen.toml").unlink()
    result = build(folder, "-Wk,--require-loop=model.c:disturb", "-c", "model.c", check=False)
    assert_one_line_error(result.returncode, result.stderr, f"model.c:{RANDOM}: error", "'rand'")
    required = f"-Wk,--require-loop=model.c:{ROWS},--exclude=sweep.c"
    result = build(folder, required, "model.c", "sweep.c", "-o", "lost", check=False)
    assert f"model.c:{ROWS}: error" in result.stderr
    assert (result.returncode, (folder / "lost").exists()) == (1, False)


def test_a_function_that_is_too_deep_goes_to_the_host(folder: Path) -> None:
    nest = "".join(f"for (int i{k} = 0; i{k} < n; i{k}++) " for k in range(17))
    write_files(folder, {"deep.c": f"void f(double *a, int n) {{\n{nest}a[i0] = i16;\n}}\n"})
    build(folder, "-c", "deep.c")
    (unit,) = read_records(folder / "deep.o")
    assert ({remark.id for remark in unit.remarks}, unit.sites) == ({"too-complex"}, ())
